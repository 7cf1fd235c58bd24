#include "ops/pulsed/detection/taper.hpp"

namespace gpuproc::detect {

std::vector<double> canceller_taps(int taps) {
  if (taps == 3) return {1, -2, 1};
  if (taps == 2) return {-1, 1};
  return {1};
}

PulseWeights::PulseWeights(const Period& period, const Track& track)
    : values(period.pulses(), {1, 0}) {
  if (!period.is_tapered()) return;
  const Taper& taper = period.taper;
  const std::vector<double> taps = canceller_taps(taper.taps);
  const auto weight_of = [&](Index output) {
    return output < 0 ? 0 : double{taper.weights[output]};
  };
  const auto place_of = [&](Index pulse) { return period.numbers[pulse] - period.scheduled.begin; };
  const auto phase_of = [&](Index pulse) { return turned(track.turns(period.times[pulse])); };
  Complex128 mean{};
  for (Index pulse = 0; taper.less_mean && pulse < period.pulses(); ++pulse)
    mean = mean + conj(phase_of(pulse)) * (weight_of(place_of(pulse)) / real(period.pulses()));

  Complex128 gain{};
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    Complex128 sum{weight_of(place_of(pulse)) * taps[0], 0};
    for (Index k = 1; k < length_of(taps); ++k) {
      const double turns = track.frequency_at(period.times[pulse]) * period.spacing * real(k);
      sum = sum + turned(turns) * (weight_of(place_of(pulse) - k) * taps[k]);
    }
    if (taper.less_mean) sum = sum - phase_of(pulse) * mean;
    // A map gives each code an energy of 1.
    values[pulse] = sum * (1 / std::sqrt(period.energies[pulse]));
    gain = gain + values[pulse] * period.energies[pulse];
  }
  // In a canceller's notch nothing is left of a target, and its amplitude means nothing.
  constexpr double kLeastGain = 1e-8;
  if (power(gain) < kLeastGain) gain = {std::sqrt(kLeastGain), 0};
  map_gain = power(gain);
  noise_gain = 0;
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    values[pulse] = values[pulse] * conj(gain) * (1 / map_gain);
    noise_gain += power(values[pulse]) * period.energies[pulse];
  }
}

}  // namespace gpuproc::detect
