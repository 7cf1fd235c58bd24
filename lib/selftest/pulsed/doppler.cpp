#include <fmt/core.h>

#include <numbers>

#include "core/random.hpp"
#include "kernels/fused/fused.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/search/search.hpp"
#include "ops/pulsed/spectrum/spectrum.hpp"
#include "selftest/suites.hpp"

namespace gpuproc {
namespace {

constexpr double kTolerance = 1e-5;
constexpr double kToleranceBesideLine = 1e-2;
constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kSampleRate = 1e5;
constexpr double kWavelength = 0.25;

struct Case {
  Index pulses = 1;
  Index period = 1;
  Index gates = 1;
  Index length = 1;
  Index decimation = 1;
  Index nfft = 1;
  Index chirps = 1;
  Index spacing = 0;    ///< Of the pulses, in decimated samples.
  Index gate_step = 0;  ///< Between regular gates; 0 for gates in random order.
  bool no_fused = false;
  bool with_gap = false;  ///< Pulse 1 then has a NaN.
  RunOptions run;
  Index blanked = 0;       ///< The receiver opens at this sample.
  bool compiled = false;   ///< A GPU compiles kernels for it, small though it is.
  bool with_line = false;  ///< The first gate has one, 60 dB over the noise; every bin is checked.
};

/// Random pulses.
struct Scene {
  static constexpr Index kDelays = 301;

  explicit Scene(const Case& of)
      : sizes(of),
        samples(of.length + kDelays - 1 + of.gates * of.gate_step),
        echo(random_samples(of.pulses * samples, 1)),
        tx(random_samples(of.pulses * of.length, 2)) {
    for (Index i = 0; i < of.gates; ++i) {
      const auto random = static_cast<Index>(RandomField(3).bits(i) % kDelays);
      delays.push_back(static_cast<double>(of.gate_step > 0 ? 3 + i * of.gate_step : random));
    }
    if (of.with_gap) echo[samples + static_cast<Index>(delays.back())].im = std::nanf("");
    if (of.with_line) add_line();
  }

  /// It lies on a bin, and the code's magnitude is even, so that no sidelobe hides the noise.
  void add_line() {
    const Index bin = sizes.nfft / 3;
    const auto length = static_cast<double>(sizes.length);
    for (Index i = 0; i < length_of(tx); ++i) {
      tx[i] = tx[i] * (1 / std::sqrt(power(tx[i])));
      const Index j = i % sizes.length;
      const Exact line =
          std::polar(1e3 / std::sqrt(length), kTurn * static_cast<double>(bin * j) / length);
      Complex64& sample = echo[i / sizes.length * samples + static_cast<Index>(delays[0]) + j];
      sample = sample +
               tx[i] * Complex64{static_cast<float>(line.real()), static_cast<float>(line.imag())};
    }
  }

  [[nodiscard]] PulseTrain train() const {
    PulseTrain made = train_of_rows(memory_source("echo", {sizes.pulses, samples}, echo),
                                    memory_source("tx", {sizes.pulses, sizes.length}, tx),
                                    make_gates(delays, 1, "ranges"));
    made.time = [apart = sizes.spacing * sizes.decimation](Index pulse) { return pulse * apart; };
    made.sample_rate = kSampleRate;
    made.carrier = 299'792'458 / kWavelength;
    return sizes.blanked > 0 ? keeping_only(made, {{sizes.blanked, samples}}, nullptr) : made;
  }

  [[nodiscard]] Index rows() const { return divide_up(sizes.pulses, sizes.period) * sizes.gates; }

  [[nodiscard]] std::vector<Index> valid_pulses(Index row) const {
    const Range all = piece({0, sizes.pulses}, sizes.period, row / sizes.gates);
    std::vector<Index> valid;
    for (Index pulse = all.begin; pulse < all.end; ++pulse) {
      if (!sizes.with_gap || pulse != 1) valid.push_back(pulse);
    }
    return valid;
  }

  /// Adds a pulse's decimated products to `blocks`, and returns the energy of the code in them.
  double add_products(Index row, Index pulse, Exact* blocks) const {
    const Index start = pulse * samples + static_cast<Index>(delays[row % sizes.gates]);
    double energy = 0;
    for (Index j = 0; j < sizes.length; ++j) {
      if (start + j < pulse * samples + sizes.blanked) continue;
      const Exact code = exact(tx[pulse * sizes.length + j]);
      blocks[j / sizes.decimation] += exact(echo[start + j]) * std::conj(code);
      energy += (code * std::conj(code)).real();
    }
    return energy;
  }

  Case sizes;
  Index samples;
  std::vector<Complex64> echo;
  std::vector<Complex64> tx;
  std::vector<double> delays;
};

/// The power of a discrete Fourier transform, by recursion over the length's prime factors.
class ExactPower {
 public:
  explicit ExactPower(Index length) : roots_(length) {
    for (Index k = 0; k < length; ++k) {
      roots_[k] = std::polar(1.0, -kTurn * static_cast<double>(k) / static_cast<double>(length));
    }
  }

  std::vector<double> operator()(std::vector<Exact> series) const {
    std::vector<Exact> bins(series.size());
    std::vector<Exact> spare(series.size());
    transform(series.data(), 1, bins.data(), spare.data());
    std::vector<double> powers(bins.size());
    std::transform(bins.begin(), bins.end(), powers.begin(),
                   [](Exact bin) { return (bin * std::conj(bin)).real(); });
    return powers;
  }

 private:
  void transform(const Exact* series, Index stride, Exact* bins, Exact* spare) const {
    const Index length = length_of(roots_) / stride;
    if (length == 1) {
      *bins = *series;
      return;
    }
    Index factor = 2;
    while (length % factor != 0) ++factor;
    const Index part = length / factor;
    for (Index r = 0; r < factor; ++r) {
      transform(series + r * stride, stride * factor, spare + r * part, bins + r * part);
    }
    for (Index k = 0; k < length; k += part) {
      for (Index i = 0; i < part; ++i) {
        Exact sum = spare[(factor - 1) * part + i];
        for (Index r = factor - 2; r >= 0; --r) {
          sum = sum * roots_[(k + i) * stride] + spare[r * part + i];
        }
        bins[k + i] = sum;
      }
    }
  }

  std::vector<Exact> roots_;
};

double spectrum_error(const Case& sizes, Device& device) {
  const Scene scene(sizes);
  const auto computation =
      make_spectrum(scene.train(), {.integrate = sizes.period,
                                    .decimation = sizes.decimation,
                                    .nfft = sizes.nfft,
                                    .no_fused = sizes.no_fused,
                                    .compile_from = sizes.compiled ? 0 : kHuge});
  const auto output = run_guarded(*computation, device, sizes.run);
  const ExactPower power_of(sizes.nfft);
  RelativeError error;
  double worst_bin = 0;
  for (Index row = 0; row < scene.rows(); ++row) {
    const std::vector<Index> valid = scene.valid_pulses(row);
    if (output->values<Index>("pulses")[row / sizes.gates] != length_of(valid)) return 1;
    std::vector<double> sums(sizes.nfft);
    for (const Index pulse : valid) {
      std::vector<Exact> series(sizes.nfft);
      const double energy = scene.add_products(row, pulse, series.data());
      const std::vector<double> powers = power_of(std::move(series));
      for (Index k = 0; k < sizes.nfft; ++k) {
        sums[(k + sizes.nfft / 2) % sizes.nfft] += powers[k] / energy;
      }
    }
    const float* actual = output->values<float>("power").data() + row * sizes.nfft;
    for (const double sum : sums) {
      const double mean = sum / static_cast<double>(valid.size());
      worst_bin = std::max(worst_bin, std::abs(*actual / mean - 1));
      error.add(*actual++, mean);
    }
  }
  return sizes.with_line ? std::max(error.value(), worst_bin) : error.value();
}

/// Near ties may go either way, so the cell that was reported must have the largest power.
double search_error(const Case& sizes, Device& device) {
  const Scene scene(sizes);
  const double interval = static_cast<double>(sizes.decimation) / kSampleRate;
  const double duration = interval * static_cast<double>(sizes.nfft);
  const double step = 3 * kWavelength / (duration * duration);
  const Sequence accelerations{-0.7 * step, step, sizes.chirps};
  const auto computation =
      make_search(scene.train(), design_grid(scene.train(), {.coherent = sizes.period,
                                                             .decimation = sizes.decimation,
                                                             .nfft = sizes.nfft,
                                                             .accelerations = accelerations,
                                                             .no_fused = sizes.no_fused}));
  const auto output = run_guarded(*computation, device, sizes.run);
  const ExactPower power_of(sizes.nfft);
  RelativeError error;
  for (Index row = 0; row < scene.rows(); ++row) {
    const auto actual = [&](const char* name) { return double{output->values<float>(name)[row]}; };
    const std::vector<Index> valid = scene.valid_pulses(row);
    if (output->values<Index>("pulses")[row / sizes.gates] != length_of(valid)) return 1;
    if (valid.empty()) {
      error.add(actual("peak_power"), std::nan(""));
      continue;
    }
    std::vector<Exact> series(sizes.nfft);
    double energy = 0;
    for (const Index pulse : valid) {
      energy += scene.add_products(row, pulse, &series[pulse % sizes.period * sizes.spacing]);
    }
    const Index bin = std::llround(actual("peak_velocity") * -2 / kWavelength * duration);
    double largest = 0;
    double reported = 0;
    double total = 0;
    for (const double acceleration : accelerations.numbers()) {
      std::vector<Exact> chirped = series;
      for (Index k = 0; k < sizes.nfft; ++k) {
        const double time = static_cast<double>(k) * interval;
        chirped[k] *= std::polar(1.0, kTurn * acceleration * time * time / kWavelength);
      }
      const std::vector<double> powers = power_of(std::move(chirped));
      for (const double value : powers) total += value;
      largest = std::max(largest, *std::max_element(powers.begin(), powers.end()));
      if (static_cast<float>(acceleration) == actual("peak_acceleration")) {
        reported = powers[(bin % sizes.nfft + sizes.nfft) % sizes.nfft];
      }
    }
    error.add(actual("peak_power"), largest / energy);
    error.add(reported / energy, largest / energy);
    error.add(actual("noise"), total / energy / static_cast<double>(sizes.chirps * sizes.nfft));
  }
  return error.value();
}

std::vector<Index> fused_lengths() {
  constexpr Index kAmpleSharedMemory = 256 * kKiB;
  std::vector<Index> lengths;
  for (Index nfft = 1; nfft * Index{sizeof(Complex64)} <= kAmpleSharedMemory; ++nfft) {
    if (fused_length(nfft, kAmpleSharedMemory)) lengths.push_back(nfft);
  }
  return lengths;
}

/// A length for each kind of compiled kernel, which docs/fused-kernels.md lists. On a CPU, the
/// smooth ones take its four steps.
std::vector<Case> any_length_cases() {
  std::vector<Case> cases{
      {.pulses = 131,
       .period = 131,
       .gates = 21,
       .length = 77,
       .nfft = 90,
       .gate_step = 2,
       .blanked = 50},
      {.pulses = 35, .period = 35, .gates = 9, .length = 199, .decimation = 3, .nfft = 263},
      {.pulses = 3,
       .period = 2,
       .gates = 5,
       .length = 2001,
       .nfft = 2430,
       .with_gap = true,
       .run = {.chunking = {.rows = 3}}}};
  for (const Index nfft : {4 * 263, 30 * 61, 6000, 25000, 64 * 263, 64800}) {
    const Index pulses = nfft < 10000 ? 3 : 1;
    cases.push_back(
        {.pulses = pulses, .period = pulses, .gates = pulses + 1, .length = nfft, .nfft = nfft});
    cases.push_back({.pulses = 4, .period = 4, .length = nfft, .nfft = nfft, .with_line = true});
  }
  for (Case& sizes : cases) sizes.compiled = true;
  cases.push_back({.pulses = 4,
                   .period = 4,
                   .length = Index{4} * 263,
                   .nfft = Index{4} * 263,
                   .no_fused = true,
                   .with_line = true});
  return cases;
}

Checks checks_of(const char* command, double (*error)(const Case&, Device&),
                 std::vector<Case> cases, std::vector<Case> awkward,
                 const std::function<Case(Index)>& of_length) {
  cases.insert(cases.begin(), awkward.begin(), awkward.end());
  for (Case& sizes : awkward) {
    sizes.no_fused = true;
    if (fused_length(sizes.nfft, kMiB)) cases.push_back(sizes);
  }
  for (const Index nfft : fused_lengths()) cases.push_back(of_length(nfft));
  Checks checks;
  for (const Case& sizes : cases) {
    checks.push_back(
        {fmt::format("{} {}x{}x{}, decimate {}, nfft {}{}{}{}", command, sizes.pulses, sizes.gates,
                     sizes.length, sizes.decimation, sizes.nfft,
                     sizes.no_fused ? ", not fused" : "", sizes.blanked > 0 ? ", blanked" : "",
                     sizes.with_line ? ", beside a line" : ""),
         sizes.with_line ? kToleranceBesideLine : kTolerance,
         [sizes, error](Device& device) { return error(sizes, device); }});
  }
  return checks;
}

const RunOptions kSplitPeriods{.chunking = {.rows = 5}};
const RunOptions kLittleMemory{.max_memory = 96 * kKiB};

}  // namespace

Checks spectrum_checks() {
  return checks_of(
      "spectrum", spectrum_error, any_length_cases(),
      {{},
       {.pulses = 3, .period = 1, .gates = 3, .length = 37, .nfft = 37, .with_gap = true},
       {.pulses = 7,
        .period = 3,
        .gates = 7,
        .length = 61,
        .nfft = 64,
        .with_gap = true,
        .run = kSplitPeriods},
       {.pulses = 21,
        .period = 21,
        .gates = 9,
        .length = 199,
        .decimation = 2,
        .nfft = 100,
        .run = kLittleMemory},
       {.pulses = 2, .period = 2, .gates = 37, .length = 2489, .decimation = 25, .nfft = 128},
       {.pulses = 2, .period = 2, .gates = 3, .length = 1501, .decimation = 300, .nfft = 7},
       {.pulses = 19,
        .period = 19,
        .gates = 67,
        .length = 203,
        .decimation = 3,
        .nfft = 100,
        .gate_step = 3},
       {.pulses = 1,
        .period = 1,
        .gates = 19,
        .length = 381,
        .decimation = 6,
        .nfft = 64,
        .gate_step = 150},
       {.pulses = 1,
        .period = 1,
        .gates = 11,
        .length = 1501,
        .decimation = 24,
        .nfft = 64,
        .gate_step = 1000},
       {.pulses = 5,
        .period = 3,
        .gates = 9,
        .length = 61,
        .nfft = 61,
        .gate_step = 7,
        .blanked = 70},
       {.pulses = 131,
        .period = 131,
        .gates = 19,
        .length = 64,
        .nfft = 64,
        .gate_step = 2,
        .blanked = 50},
       {.pulses = 19,
        .period = 19,
        .gates = 5,
        .length = 199,
        .decimation = 2,
        .nfft = 100,
        .gate_step = 9,
        .blanked = 150},
       {.pulses = 4, .period = 4, .gates = 2, .length = 10000, .nfft = 10000, .blanked = 4000},
       {.pulses = 133, .period = 133, .gates = 3, .length = 64, .nfft = 64},
       {.pulses = 2, .period = 2, .length = 9001, .nfft = 10000}},
      [](Index nfft) {
        return Case{
            .pulses = 4, .period = 4, .gates = nfft < 1000 ? 5 : 1, .length = nfft, .nfft = nfft};
      });
}

Checks search_checks() {
  return checks_of("search", search_error, {},
                   {{},
                    {.pulses = 2,
                     .period = 1,
                     .gates = 5,
                     .length = 37,
                     .nfft = 64,
                     .gate_step = 7,
                     .blanked = 30},
                    {.pulses = 3,
                     .period = 1,
                     .gates = 3,
                     .length = 37,
                     .nfft = 37,
                     .chirps = 3,
                     .with_gap = true},
                    {.pulses = 7,
                     .period = 3,
                     .gates = 7,
                     .length = 61,
                     .decimation = 3,
                     .nfft = 64,
                     .chirps = 5,
                     .spacing = 13,
                     .with_gap = true,
                     .run = kSplitPeriods},
                    {.pulses = 21,
                     .period = 21,
                     .gates = 3,
                     .length = 19,
                     .decimation = 2,
                     .nfft = 250,
                     .chirps = 23,
                     .spacing = 11,
                     .run = kLittleMemory},
                    {.pulses = 2,
                     .period = 2,
                     .gates = 37,
                     .length = 1489,
                     .decimation = 25,
                     .nfft = 128,
                     .spacing = 65},
                    {.pulses = 3,
                     .period = 3,
                     .gates = 66,
                     .length = 2101,
                     .decimation = 32,
                     .nfft = 200,
                     .spacing = 50,
                     .gate_step = 32},
                    {.pulses = 2,
                     .period = 2,
                     .gates = 2,
                     .length = 101,
                     .nfft = 9000,
                     .chirps = 2,
                     .spacing = 8000}},
                   [](Index nfft) {
                     return Case{
                         .gates = nfft < 1000 ? 5 : 1, .length = nfft, .nfft = nfft, .chirps = 3};
                   });
}

}  // namespace gpuproc
