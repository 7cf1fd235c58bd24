#include <cmath>
#include <numeric>

#include "ops/pulsed/correlate/correlate.hpp"
#include "ops/pulsed/spectrum/spectrum.hpp"
#include "selftest/suites.hpp"

// The reader is checked through `correlate` with a code of 1, which shows its samples as they are.
// Cleaning is checked through `spectrum`, whose mean over frequency is the power of the samples.
namespace gpuproc {
namespace {

constexpr Index kPulses = 7;

template <class Part>
double conversion_error(Scalar scalar, bool is_complex, bool transposed, Index length,
                        Device& device) {
  const Index parts = is_complex ? 2 : 1;
  const auto stored = std::make_shared<std::vector<Part>>(kPulses * length * parts);
  for (Index i = 0; i < length_of(*stored); ++i) (*stored)[i] = static_cast<Part>(i * 37 % 251);
  constexpr Index kSize = sizeof(Part);
  const Encoding encoding{scalar, false, parts * kSize, 0,
                          is_complex ? std::optional(kSize) : std::nullopt};
  const EchoAxes rows{EchoAxis::pulse, EchoAxis::sample};
  const PulseArray echo(
      memory_source(
          {"echo", transposed ? Shape{length, kPulses} : Shape{kPulses, length}, encoding},
          {stored, stored->data()}),
      transposed ? EchoAxes(rows.rbegin(), rows.rend()) : rows);
  // The gates skip enough samples to be read in two spans.
  std::vector<double> delays;
  for (Index delay = 1; delay < length; ++delay) {
    if (delay < 9 || delay > 400) delays.push_back(static_cast<double>(delay));
  }
  PulseTrain train = make_train(echo, PulseArray(memory_source<Complex64>("tx", {1}, {{1, 0}})),
                                make_gates(delays, 1, "ranges"), {});
  train.channels[0].terms[0].weight = {0, 2};
  const auto output = run_guarded(*make_correlate(train, {}), device);
  const Complex64* actual = output->values<Complex64>("S").data();
  RelativeError error;
  for (Index pulse = 0; pulse < kPulses; ++pulse) {
    for (const Index delay : train.gates.delays) {
      const Part* value =
          &(*stored)[parts * (transposed ? delay * kPulses + pulse : pulse * length + delay)];
      error.add(exact(*actual++), Exact(value[0], is_complex ? value[1] : 0) * Exact(0, 2));
    }
  }
  return error.value();
}

struct CleaningCase {
  Index pulses;
  Index code_length;
  Index clutter_delays;
  std::optional<Index> max_memory;
  bool hears_transmitter = false;  ///< The receiver's window then holds the code.
};

/// A stream with its codes in it, a shut receiver, an offset, clutter, a satellite in pulse 1, and
/// a sample in pulse 2 that was lost.
class SpoiledStream {
 public:
  explicit SpoiledStream(const CleaningCase& of)
      : length(of.code_length),
        spacing(4 * length + of.clutter_delays),
        clutter{length / 2, length / 2 + of.clutter_delays},
        window{of.hears_transmitter ? 0 : length + 3, spacing - 2},
        delays{length / 2, length + 5, spacing - 2 * length, spacing - length - 2},
        echo(random_samples(of.pulses * spacing, 1)),
        mask(echo.size(), 1) {
    for (Index pulse = 0; pulse < of.pulses; ++pulse) {
      starts->push_back(pulse * spacing);
      Complex64* own = &echo[pulse * spacing];
      for (Index j = 0; j < length; ++j) {
        const Complex64 code{own[j].re > 0 ? 9.0F : -9.0F, own[j].im > 0 ? 9.0F : -9.0F};
        own[j] = code;
        if (j + clutter.begin >= length) own[j + clutter.begin] = own[j + clutter.begin] + code;
        if (pulse == 1) own[j + delays.back()] = own[j + delays.back()] * 9.0F;
      }
      for (Index j = length; j < spacing; ++j) own[j] = own[j] + Complex64{0.05F, -0.02F};
      mask[pulse * spacing + length + 7 + pulse % 3] = 0;
    }
    echo[2 * spacing + delays[2] + 1].re = NAN;
  }

  [[nodiscard]] bool is_used(Index position) const {
    const Index sample = position % spacing;
    return position / spacing != 2 && mask[position] != 0 &&
           sample >= std::max(window.begin, length) && sample < window.end;
  }

  /// The used samples, less their mean and then their fit by the codes, one delay at a time.
  [[nodiscard]] std::vector<Exact> cleaned() const {
    std::vector<Exact> rest(echo.size());
    Exact sum;
    double count = 0;
    for (Index t = 0; t < length_of(echo); ++t) {
      if (!is_used(t)) continue;
      sum += rest[t] = exact(echo[t]);
      ++count;
    }
    std::vector<char> used(echo.size());
    for (Index t = 0; t < length_of(echo); ++t) {
      used[t] = is_used(t) ? 1 : 0;
      if (is_used(t)) rest[t] -= sum / count;
    }
    constexpr int kSweeps = 30;
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (Index delay = clutter.begin; delay < clutter.end; ++delay)
        project_out(delay, used, rest);
    }
    return rest;
  }

  Index length;
  Index spacing;
  Range clutter;
  Range window;
  std::vector<Index> delays;
  std::vector<Complex64> echo;
  std::vector<std::uint8_t> mask;
  std::shared_ptr<std::vector<Index>> starts = std::make_shared<std::vector<Index>>();

 private:
  void project_out(Index delay, const std::vector<char>& used, std::vector<Exact>& rest) const {
    const auto for_each_lit = [&](const auto& visit) {
      for (const Index start : *starts) {
        for (Index t = start; t < start + length; ++t) {
          if (used[t + delay] != 0) visit(rest[t + delay], echo[t]);
        }
      }
    };
    Complex128 product{};
    double energy = 0;
    for_each_lit([&](Exact sample, Complex64 code) {
      product = product + Complex128{sample.real(), sample.imag()} * conj(widened(code));
      energy += power(code);
    });
    for_each_lit([&](Exact& sample, Complex64 code) {
      sample -= exact(product * widened(code) * (1 / energy));
    });
  }
};

double cleaning_error(const CleaningCase& of, Device& device) {
  constexpr double kFactor = 4;
  const SpoiledStream stream(of);
  const Shape shape{length_of(stream.echo)};
  const PulseArray echo(memory_source("echo", shape, stream.echo));
  PulseTrain train =
      make_train(echo, echo, make_gates({stream.delays.begin(), stream.delays.end()}, 1, "ranges"),
                 {.starts = stream.starts, .tx_window = Range{0, stream.length}});
  CleaningOptions cleaning{.rx_windows = {stream.window},
                           .remove_dc = true,
                           .clutter = stream.clutter,
                           .outliers = kFactor,
                           .noise_window = shifted({0, stream.length}, stream.delays[2])};
  cleaning.apply_to(train, memory_source("mask", shape, stream.mask));
  const auto output = run_guarded(*make_spectrum(train, {.no_fused = true}, cleaning), device,
                                  {.max_memory = of.max_memory});

  const std::vector<Exact> clean = stream.cleaned();
  RelativeError error;
  for (Index gate = 0; gate < length_of(stream.delays); ++gate) {
    std::vector<double> powers;
    for (const Index start : *stream.starts) {
      double sum = 0;
      double count = 0;
      for (Index t = start + stream.delays[gate]; t < start + stream.delays[gate] + stream.length;
           ++t) {
        sum += std::norm(clean[t]);
        count += stream.is_used(t) ? 1 : 0;
      }
      if (count > 0) powers.push_back(sum / count);
    }
    std::ranges::sort(powers);
    const double median = (powers[powers.size() / 2] + powers[(powers.size() - 1) / 2]) / 2;
    std::erase_if(powers, [median](double value) { return value > kFactor * median; });
    const double expected =
        std::reduce(powers.begin(), powers.end()) / static_cast<double>(powers.size());
    const auto spectrum =
        output->values<float>("power").subspan(gate * stream.length, stream.length);
    error.add(
        std::reduce(spectrum.begin(), spectrum.end(), 0.0) / static_cast<double>(stream.length),
        expected);
    error.add(static_cast<double>(output->values<Index>("pulses_kept")[gate] - length_of(powers)),
              0);
    if (gate == 2) error.add(output->values<float>("noise_power")[0], expected);
  }
  return error.value();
}

}  // namespace

Checks reader_checks() {
  Checks checks;
  const auto add = [&checks]<class Part>(const char* name, Scalar scalar, Part /*zero*/) {
    checks.push_back({fmt::format("samples of {}", name), 0, [scalar](Device& device) {
                        return conversion_error<Part>(scalar, true, false, 5000, device) +
                               conversion_error<Part>(scalar, true, true, 450, device) +
                               conversion_error<Part>(scalar, false, true, 30, device);
                      }});
  };
  add("int8", Scalar::int8, std::int8_t{});
  add("uint8", Scalar::uint8, std::uint8_t{});
  add("int16", Scalar::int16, std::int16_t{});
  add("uint16", Scalar::uint16, std::uint16_t{});
  add("int32", Scalar::int32, std::int32_t{});
  add("float32", Scalar::float32, float{});
  add("float64", Scalar::float64, double{});
  return checks;
}

Checks cleaning_checks() {
  Checks checks;
  for (const auto& [name, of] : std::vector<std::pair<const char*, CleaningCase>>{
           {"short codes", {21, 40, 5}},
           {"a transmitter in the window", {21, 40, 5, {}, true}},
           {"a period of many steps", {201, 40, 5, 256 * kKiB}},
           {"a period that a GPU holds", {4200, 24, 3}},
           {"much clutter and few edges", {3, 1100, 260}},
           {"long codes and much clutter", {6, 1100, 260}}}) {
    checks.push_back({std::string("cleaning, ") + name, 1e-5,
                      [sizes = of](Device& device) { return cleaning_error(sizes, device); }});
  }
  return checks;
}

}  // namespace gpuproc
