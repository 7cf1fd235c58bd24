#pragma once

#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// When a pulse's first sample was taken, after that of pulse 0. A stream is cut at whole samples,
/// whereas each row of a matrix begins with its pulse.
[[nodiscard]] double sampled_at(const PulseTrain& train, Index pulse);

/// The samples from pulse to pulse, if in each period of `length` of these `pulses` the starts lie
/// within half a sample of evenly spaced times. Periods may have pauses between them.
[[nodiscard]] std::optional<double> even_interval(const PulseTrain& train, Range pulses,
                                                  Index length);

/// How long after its first sample each of `pulses` was sent, if they were sent evenly and their
/// starts were rounded. Empty if no such fraction would show in their echoes.
[[nodiscard]] std::vector<double> lateness_of(const PulseTrain& train, Range pulses);

}  // namespace gpuproc
