#pragma once

#include "ops/pulsed/detection/segments.hpp"

namespace gpuproc::detect {

/// What is known of the chirp beforehand, as a change of the track's: a normal distribution.
struct ChirpPrior {
  double mean = 0;
  double deviation = HUGE_VAL;  ///< 0 holds the chirp at the mean.
  double reach = HUGE_VAL;      ///< The chirp stays this near to the mean.
};

/// A local maximum of the power, as a change of the track.
struct Summit {
  double frequency = 0;
  double chirp = 0;
  double power = 0;
  double frequency_variance = 0;  ///< These three come from the Fisher information.
  double chirp_variance = 0;
  double covariance = 0;
  bool fits_chirp = false;  ///< If not, it was held, or the samples say nothing of it.
};

/// Climbs from `start` to the nearest maximum, by Newton's method with the expected curvature.
[[nodiscard]] Summit polish(const Segments& segments, Summit start, ChirpPrior prior, double noise);

}  // namespace gpuproc::detect
