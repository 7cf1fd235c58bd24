#include "ops/pulsed/spectrum/spectrum.hpp"

#include <iterator>
#include <numeric>

#include "selftest/pulsed/doppler/scene.hpp"
#include "selftest/suites.hpp"

namespace gpuproc::doppler {
namespace {

double spectrum_error(const Case& sizes, Device& device) {
  const Scene scene(sizes);
  const auto computation =
      make_spectrum(scene.train(), {.integrate = sizes.period,
                                    .decimation = sizes.decimation,
                                    .nfft = sizes.nfft,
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

/// The scene's gates are those of its noise, unless the `window` is shorter than the code. With
/// many pulses, the noise is exactly their mean. With few it is smoothed, and so near their level.
double noise_error(const Case& sizes, Index window, bool is_smoothed, Device& device) {
  const Scene scene(sizes);
  const auto computation = make_spectrum(
      scene.train(), {.integrate = sizes.period, .snr_window = shifted({0, window}, 3)});
  const auto output = run_guarded(*computation, device, sizes.run);
  const Index values = sizes.gates * sizes.length;
  RelativeError error;
  for (Index period = 0; period < sizes.pulses / sizes.period; ++period) {
    const auto power = output->values<float>("power").subspan(period * values, values);
    const double level = std::reduce(power.begin(), power.end(), 0.0) / static_cast<double>(values);
    for (Index k = 0; k < sizes.length; ++k) {
      double sum = 0;
      for (Index gate = 0; gate < sizes.gates; ++gate) sum += power[gate * sizes.length + k];
      error.add(output->values<float>("noise")[period * sizes.length + k],
                is_smoothed ? level : sum / static_cast<double>(sizes.gates));
    }
  }
  return error.value();
}

Checks noise_checks() {
  const auto check = [](const char* name, Case sizes, Index window, bool is_smoothed) -> Check {
    sizes.gate_step = sizes.length / 2;
    return {std::string("spectrum, noise ") + name, is_smoothed ? 0.08 : 1e-5,
            [=](Device& device) { return noise_error(sizes, window, is_smoothed, device); }};
  };
  const Case many{.pulses = 420, .period = 140, .gates = 7, .length = 38, .run = kSplitPeriods};
  return {
      check("of many pulses", many, 152, false),
      check("of few pulses", {.pulses = 4, .period = 2, .gates = 5, .length = 3000}, 9000, true),
      check("of a short window", {.pulses = 900, .period = 900, .length = 50}, 21, true)};
}

/// A length for each kind of compiled kernel, which docs/fused-kernels.md lists.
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
      {.pulses = 2, .period = 2, .gates = 3, .length = 8101, .decimation = 2, .nfft = 4374},
      {.pulses = 3,
       .period = 2,
       .gates = 5,
       .length = 2001,
       .nfft = 2430,
       .with_gap = true,
       .run = {.chunking = {.rows = 3}}}};
  // These have layers, a late wait, and loads ahead.
  for (const Index nfft : {3240, 16384}) {
    cases.push_back(
        {.pulses = 5, .period = 5, .gates = 4, .length = nfft - 7, .nfft = nfft, .blanked = 1000});
  }
  for (const Index nfft :
       {4 * 263, 37 * 47, 32 * 67, 6000, 109 * 149, 25000, 64 * 263, 50000, 64800}) {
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
                   .with_line = true});
  return cases;
}

}  // namespace

Checks spectrum_checks() {
  Checks checks = checks_of(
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
       {.pulses = 2, .period = 2, .length = 9001, .nfft = 10000}});
  std::ranges::move(noise_checks(), std::back_inserter(checks));
  return checks;
}

}  // namespace gpuproc::doppler
