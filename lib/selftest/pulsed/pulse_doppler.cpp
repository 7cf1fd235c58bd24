#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

#include <cstring>
#include <numbers>

#include "selftest/suites.hpp"

// Each stage is checked alone: compression by /compressed, the transform with a code of one sample,
// and the CFAR against the map that it was given.
namespace gpuproc {
namespace {

/// Whole numbers as most receivers write them.
SourcePtr as_int16(const Shape& shape, const std::vector<Complex64>& samples) {
  const auto parts = std::make_shared<std::vector<std::int16_t>>();
  for (const Complex64 sample : samples) {
    parts->push_back(static_cast<std::int16_t>(sample.re));
    parts->push_back(static_cast<std::int16_t>(sample.im));
  }
  return memory_source({"echo", shape, {Scalar::int16, false, 4, 0, 2}}, {parts, parts->data()});
}

struct MapCase {
  Index pulses;
  Index gates;
  PulseDopplerOptions options;
  Index code_length = 1;
  Index gate_step = 1;
  bool one_code = true;
  bool is_short = false;
  std::optional<Index> max_memory;
};

struct Run {
  Run(const MapCase& sizes, Device& device)
      : options(sizes.options),
        row(sizes.code_length + sizes.gates * sizes.gate_step),
        echo(random_samples(sizes.pulses * row, 1)),
        tx(random_samples((sizes.one_code ? 1 : sizes.pulses) * sizes.code_length, 2)) {
    if (sizes.code_length == 1) tx = {{1, 0}};
    for (Complex64& value : echo) value = {std::round(value.re * 999), std::round(value.im * 999)};
    std::vector<double> delays(sizes.gates);
    for (Index i = 0; i < sizes.gates; ++i)
      delays[i] = static_cast<double>(1 + i * sizes.gate_step);
    const Shape shape{sizes.pulses, row};
    PulseTrain train = train_of_rows(
        sizes.is_short ? as_int16(shape, echo) : memory_source("echo", shape, echo),
        memory_source("tx", {length_of(tx) / sizes.code_length, sizes.code_length}, tx),
        make_gates(delays, 1, "ranges"));
    options.fit_to(train);
    computation = make_pulse_doppler(train, options, {make_rule_book(train, options), found});
    output = run_guarded(*computation, device, {.max_memory = sizes.max_memory});
  }

  PulseDopplerOptions options;
  Index row;
  std::vector<Complex64> echo;
  std::vector<Complex64> tx;
  std::shared_ptr<DetectedCells> found = std::make_shared<DetectedCells>();
  std::unique_ptr<Computation> computation;
  std::unique_ptr<StrictSink> output;
};

/// Some of many gates, with the last.
bool is_sampled(Index gate, Index gates, Index step) { return (gates - 1 - gate) % step == 0; }

double compression_error(MapCase sizes, Device& device) {
  sizes.options.window = Window::rect;
  sizes.options.keep = {.map = false, .compressed = true};
  const Run run(sizes, device);
  const Complex64* actual = run.output->values<Complex64>("compressed").data();
  RelativeError error;
  for (Index i = 0; i < sizes.pulses * sizes.gates; ++i) {
    const auto [pulse, gate] = std::div(i, sizes.gates);
    if (!is_sampled(gate, sizes.gates, 1 + sizes.gates / 50)) continue;
    Exact sum;
    double energy = 0;
    for (Index j = 0; j < sizes.code_length; ++j) {
      const Exact code = exact(run.tx[(sizes.one_code ? 0 : pulse) * sizes.code_length + j]);
      sum += exact(run.echo[pulse * run.row + 1 + gate * sizes.gate_step + j]) * std::conj(code);
      energy += std::norm(code);
    }
    error.add(exact(actual[i]), sum / std::sqrt(energy));
  }
  return error.value();
}

/// One gate of one period, after the canceller and Hann's window.
std::vector<Exact> exact_series(const Run& run, Range pulses, Index gate) {
  std::vector<Exact> series;
  Exact mean;
  for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse) {
    mean += series.emplace_back(exact(run.echo[pulse * run.row + 1 + gate])) /
            static_cast<double>(pulses.size());
  }
  const int taps = run.options.taps();
  for (int pass = 1; pass < taps; ++pass, series.pop_back()) {
    for (std::size_t i = 0; i + 1 < series.size(); ++i) series[i] = series[i + 1] - series[i];
  }
  double energy = 0;
  for (Index i = 0; i < length_of(series); ++i) {
    const double weight = std::pow(std::sin(std::numbers::pi * static_cast<double>(i) /
                                            static_cast<double>(series.size() - 1)),
                                   2);
    series[i] = (series[i] - (run.options.mti == Mti::mean ? mean : 0)) * weight;
    energy += weight * weight * (taps == 3 ? 6 : taps);
  }
  for (Exact& value : series) value /= std::sqrt(energy);
  return series;
}

double transform_error(const MapCase& sizes, Device& device) {
  const Run run(sizes, device);
  const Index nfft = *run.options.nfft;
  const float* actual = run.output->values<float>("power").data();
  const Index periods = divide_up(sizes.pulses, *run.options.coherent);
  RelativeError error;
  for (Index row = 0; row < periods * sizes.gates; ++row) {
    const auto [period, gate] = std::div(row, sizes.gates);
    if (!is_sampled(gate, sizes.gates, 1 + sizes.gates / 6)) continue;
    const std::vector<Exact> series =
        exact_series(run, piece({0, sizes.pulses}, *run.options.coherent, period), gate);
    for (Index line = 0; line < nfft; line += 1 + nfft / 128 * 2) {
      const Index bin = (line - nfft / 2) * (run.options.flip_doppler ? -1 : 1);
      const Exact turn = std::polar(
          1.0, -2 * std::numbers::pi * static_cast<double>(bin) / static_cast<double>(nfft));
      Exact sum;
      for (auto value = series.rbegin(); value != series.rend(); ++value) sum = sum * turn + *value;
      error.add(actual[row * nfft + line], std::norm(sum));
    }
  }
  return error.value();
}

/// A cell's power over its training cells' mean, over the threshold for independent cells; 0
/// unless it is a local maximum.
struct Tested {
  double snr = 0;
  double excess = 0;
};

Tested test_cell(const float* map, Extent size, Index gate, Index line,
                 const PulseDopplerOptions& options) {
  const double value = map[gate * size.columns + line];
  const Index reach =
      std::min(options.guard->columns + options.train.columns, (size.columns - 1) / 2);
  const Index rows = options.guard->rows + options.train.rows;
  const Range gates = intersect({0, size.rows}, {gate - rows, gate + rows + 1});
  if (value < map[gate * size.columns + (line + 1) % size.columns]) return {};
  double sum = 0;
  double count = 0;
  for (Index other = gates.begin; other < gates.end; ++other) {
    for (Index j = -reach; j <= reach; ++j) {
      const double cell = map[other * size.columns + (line + j + size.columns) % size.columns];
      const Extent distance{std::abs(other - gate), std::abs(j)};
      if (distance.rows <= std::max<Index>(options.guard->rows, 1) &&
          distance.columns <= std::max<Index>(options.guard->columns, 1) && cell > value) {
        return {};
      }
      if (distance.rows <= options.guard->rows && distance.columns <= options.guard->columns)
        continue;
      sum += cell;
      ++count;
    }
  }
  return {value * count / sum, value / sum / (std::pow(options.pfa, -1 / count) - 1)};
}

/// Infinite if a detection is missing or too many; otherwise the error of their SNRs.
double cfar_error(MapCase sizes, Device& device) {
  sizes.options.window = Window::rect;
  sizes.options.pfa = 0.01;
  const Run run(sizes, device);
  const Extent size{sizes.gates, *run.options.nfft};
  const Index periods = sizes.pulses / *run.options.coherent;
  const std::vector<DetectedCell> found = run.found->take({0, periods});
  auto next = found.begin();
  RelativeError error;
  for (Index i = 0; i < periods * size.rows * size.columns; ++i) {
    const auto [row, line] = std::div(i, size.columns);
    const auto [period, gate] = std::div(row, size.rows);
    const float* map =
        run.output->values<float>("power").data() + period * size.rows * size.columns;
    const Tested cell = test_cell(map, size, gate, line, run.options);
    const bool listed =
        next != found.end() && next->period == period && next->gate == gate && next->line == line;
    // Thresholds are found to about a percent of the chance, and interpolated near the edges.
    if (listed ? cell.excess < 0.99 : cell.excess > 1.01) return HUGE_VAL;
    if (listed && next->power != map[gate * size.columns + line]) return HUGE_VAL;
    if (listed) error.add((next++)->snr, cell.snr);
  }
  return next == found.end() && !found.empty() ? error.value() : HUGE_VAL;
}

}  // namespace

Checks pulse_doppler_checks() {
  Checks checks;
  const auto add = [&checks](const std::string& name, auto error, const MapCase& sizes) {
    checks.push_back(
        {"pulse-doppler " + name, 2e-6, [=](Device& device) { return error(sizes, device); }});
  };
  add("compression, directly", compression_error, {5, 7, {}, 613, 41, false, true});
  add("compression, gates with gaps", compression_error, {3, 300, {}, 3, 5});
  add("compression, a short code", compression_error, {5, 811, {}, 101, 1, false});
  add("compression, 16-bit samples", compression_error,
      {7, 8001, {.coherent = 3}, 1000, 1, true, true});
  add("compression, a long code", compression_error, {3, 2501, {}, 3001, 2, false});
  add("compression, by the library", compression_error,
      {5, 3001, {.no_fused = true}, 333, 1, false, true});
  add("compression, in tiles", compression_error, {9, 9001, {}, 200, 1, true, false, 768 * kKiB});
  for (const Index nfft : kFusedDopplerLengths) {
    add(fmt::format("transform of {}", nfft), transform_error, {nfft + 9, 37, {.coherent = nfft}});
  }
  add("transform, padded, less the mean", transform_error,
      {150, 19, {.coherent = 50, .nfft = 128, .mti = Mti::mean}});
  add("transform, two-pulse canceller", transform_error,
      {128, 33, {.coherent = 64, .mti = Mti::two_pulses, .flip_doppler = true}});
  add("transform, three-pulse canceller", transform_error,
      {45, 301, {.coherent = 17, .nfft = 31, .mti = Mti::three_pulses}});
  add("transform, in tiles", transform_error,
      {.pulses = 260, .gates = 500, .options = {.coherent = 128}, .max_memory = 256 * kKiB});
  add("CFAR", cfar_error, {128, 45, {.coherent = 64}});
  add("CFAR, few lines", cfar_error, {21, 150, {.coherent = 7, .guard = {{0, 1}}}});
  add("CFAR, many lines", cfar_error, {661, 7, {.guard = {{1, 3}}, .train = {2, 17}}});
  add("CFAR, in tiles", cfar_error,
      {.pulses = 64, .gates = 200, .options = {.train = {4, 1}}, .max_memory = 96 * kKiB});
  return checks;
}

}  // namespace gpuproc
