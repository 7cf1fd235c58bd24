#pragma once

#include "ops/pulsed/search/detect/matched_filter.hpp"

namespace gpuproc::detect {

/// What is known of the chirp beforehand, as an adjustment of the track's: a normal distribution.
struct ChirpPrior {
  double mean = 0;
  double deviation = HUGE_VAL;  ///< 0 holds the chirp at the mean.
};

/// A local maximum of the power, as an adjustment of the track (see Track::adjust).
struct Summit {
  double frequency = 0;
  double chirp = 0;
  double power = 0;
  double frequency_variance = 0;  ///< These three come from the Fisher information.
  double chirp_variance = 0;
  double covariance = 0;
};

/// Climbs from `start` to the nearest maximum, by Newton's method with the expected curvature.
[[nodiscard]] Summit polish(const Segments& segments, Summit start, ChirpPrior prior, double noise);

}  // namespace gpuproc::detect
