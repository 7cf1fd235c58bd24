#pragma once

#include "ops/pulsed/detection/residual.hpp"

namespace gpuproc::detect {

/// The power of a track's matched filter at each whole number of samples from its delay, from
/// -reach to reach.
struct RangeProfile {
  RangeProfile(Residual& residual, const Track& track, Index reach, bool with_pulses);

  std::vector<float> coherent;
  std::vector<float> by_pulse;  ///< With an amplitude for each pulse; only `with_pulses`.
  std::vector<float> usable;    ///< The share of the code that lies on usable samples.
};

/// Clutter and the sidelobes of other targets have one Doppler shift at many ranges. They form a
/// ridge, which an average over frequencies mostly misses, and whose peaks pass the mean more often
/// than those of noise do.
struct Ridge {
  double level = 0;   ///< Its typical power; 0 if the line holds no more than noise.
  double needed = 0;  ///< What a target on it must exceed.
};

/// From the powers on one side of a target, of which `values` are independent.
[[nodiscard]] Ridge ridge_in(std::vector<float> powers, double values, double noise,
                             double threshold);

/// The ridge along a track's own line. Noise passes `threshold` times its power as often as the
/// ridge may pass what is needed.
[[nodiscard]] Ridge ridge_at(Residual& residual, const Track& track, double noise,
                             double threshold);

/// The farthest from a track that ridge_at() looks.
[[nodiscard]] Index ridge_reach(const Waveform& waveform);

}  // namespace gpuproc::detect
