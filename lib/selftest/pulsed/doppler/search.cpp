#include "ops/pulsed/search/search.hpp"

#include "selftest/pulsed/doppler/scene.hpp"
#include "selftest/suites.hpp"

namespace gpuproc::doppler {
namespace {

/// Near ties may go either way, so the cell that was reported must have the largest power.
double search_error(const Case& sizes, Device& device) {
  const Scene scene(sizes);
  const double interval = static_cast<double>(sizes.decimation) / kSampleRate;
  const double duration = interval * static_cast<double>(sizes.nfft);
  const double step = 3 * kWavelength / (duration * duration);
  const Sequence accelerations{sizes.period == 1 && sizes.chirps == 1 ? 0 : -0.7 * step, step,
                               sizes.chirps};
  const auto computation = make_search(
      scene.train(), design_grid(scene.train(), {.coherent = sizes.period,
                                                 .decimation = sizes.decimation,
                                                 .nfft = sizes.nfft,
                                                 .accelerations = accelerations,
                                                 .compile_from = sizes.compiled ? 0 : kHuge}));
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

}  // namespace

Checks search_checks() {
  return checks_of(
      "search", search_error,
      {{.pulses = 5,
        .period = 1,
        .gates = 7,
        .length = 32,
        .nfft = 48,
        .with_gap = true,
        .compiled = true},
       {.pulses = 3, .period = 1, .gates = 37, .length = 1920, .nfft = 2880, .compiled = true},
       {.pulses = 2,
        .period = 1,
        .gates = 5,
        .length = 601,
        .decimation = 3,
        .nfft = 300,
        .compiled = true},
       {.pulses = 2, .period = 1, .gates = 2, .length = 900, .nfft = 37500, .compiled = true},
       {.gates = 37, .length = 1000, .nfft = 1000, .chirps = 41, .compiled = true},
       {.gates = 3, .length = 16000, .nfft = 16384, .chirps = 3, .compiled = true},
       {.gates = 2, .length = 40000, .nfft = 60000, .chirps = 3, .compiled = true},
       {.pulses = 300, .period = 1, .gates = 3, .length = 16, .nfft = 24, .run = kSplitPeriods}},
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
        .spacing = 8000}});
}

}  // namespace gpuproc::doppler
