#pragma once

#include "ops/pulsed/search/detect/matched_filter.hpp"

namespace gpuproc::detect {

/// The power that noise alone gives at the output of a matched filter.
struct Noise {
  double power = 0;
  double samples = 1;  ///< It is the mean of about this many independent values.
};

/// What the samples hold along one track.
struct EchoFit {
  Echo echo;
  double power = 0;  ///< Of the matched filter.
  Noise noise;       ///< At the track's range and frequency, once the echo is taken away.
};

/// A real target fades, and lies between two samples. So each pulse gets an amplitude of its own,
/// and where it helps significantly, so do the delays one sample before and after.
[[nodiscard]] EchoFit fit_echo(MatchedFilter& filter);

}  // namespace gpuproc::detect
