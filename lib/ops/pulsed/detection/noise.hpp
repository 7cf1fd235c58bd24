#pragma once

#include "ops/pulsed/detection/residual.hpp"

namespace gpuproc::detect {

/// The power that noise alone gives at the output of a matched filter.
struct Noise {
  double power = 0;       ///< For the plain response, which a grid has.
  double samples = 1;     ///< It is the mean of about this many independent values.
  double of_samples = 0;  ///< Their mean power under the echo; 0 if that was not measured.
  double matched = 0;     ///< For the target's own response; 0 if that was not measured.
  /// What a model leaves at the ends of a chirp, which alone tell its delay from its frequency, as
  /// a noise power; 0 unless it is significant.
  double at_edges = 0;
};

/// The noise at a track's range, within the band that its code passes at its frequency. That holds
/// behind a receiver's filter, and in scatter that is as narrow as the code. What is the same in
/// all pulses is left to ridge_at(). The target's own echo must have been subtracted.
[[nodiscard]] Noise measure_noise(Residual& residual, const Echo& echo);

}  // namespace gpuproc::detect
