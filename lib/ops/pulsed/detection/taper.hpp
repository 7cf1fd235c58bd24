#pragma once

#include "ops/pulsed/detection/track.hpp"

namespace gpuproc::detect {

/// The canceller's taps, from the earliest pulse on.
[[nodiscard]] std::vector<double> canceller_taps(int taps);

/// What the period's filter multiplies each pulse's correlation with a track by. They are scaled
/// so that the sum is the target's amplitude.
struct PulseWeights {
  PulseWeights(const Period& period, const Track& track);

  std::vector<Complex128> values;
  double map_gain = 1;    ///< A map holds a target's power times this.
  double noise_gain = 1;  ///< White noise of power 1 gives that sum this power.
};

}  // namespace gpuproc::detect
