#pragma once

#include "ops/fft_cache.hpp"
#include "ops/pulsed/search/detect/echo_fit.hpp"

/// From a cell of the grid to the track that fits the samples best. For white noise the logarithm
/// of a track's likelihood is its matched-filter power over the noise power, so a gain of x noise
/// powers makes a track e^x times as likely.
namespace gpuproc::detect {

/// One standard deviation of each; 0 for a chirp that was held at the one value searched.
struct MotionErrors {
  double frequency = 0;  ///< At the period's start.
  double chirp = 0;
};

/// Each of these moves `filter` to a better track, given the `noise` power.

/// Decimation folds all frequencies into one band. This looks at the rest of them, and goes there
/// if the echo is significantly stronger.
void find_alias(MatchedFilter& filter, double noise, FftCache& ffts);

/// Tries the delays within `reach` samples, with and without walking. True if the track changed.
bool find_delay(MatchedFilter& filter, double noise, Index reach);

/// Finds the frequency, near the track's, and the chirp.
MotionErrors find_motion(MatchedFilter& filter, double noise, FftCache& ffts);

}  // namespace gpuproc::detect
