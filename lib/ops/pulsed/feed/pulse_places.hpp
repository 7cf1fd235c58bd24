#pragma once

#include "ops/pulsed/inputs/pulse_train.hpp"

/// Where pulses lie in the echo, as positions. A row of a 2-D echo stands alone. In a stream, one
/// pulse's echo may arrive after the next has been sent.
namespace gpuproc {

/// The position from which a pulse's windows count.
[[nodiscard]] inline Index start_of(const PulseTrain& train, Index pulse) {
  return train.echo_start(pulse) - train.tx_offset;
}

/// The pulse's row, or the whole stream.
[[nodiscard]] Range recorded_with(const PulseTrain& train, Index pulse);

/// From the pulse's start to the next one's, or to the end of its row or of the stream.
[[nodiscard]] Range until_next(const PulseTrain& train, Index pulse);

/// The same, but without most of a long pause, which may be hours of another experiment.
[[nodiscard]] Range own_samples(const PulseTrain& train, Index pulse);

/// The scheduled pulses that have some of `positions` in `window`, which counts from their start.
[[nodiscard]] Range pulses_reaching(const PulseTrain& train, Range positions, Range window);

/// What was sent at the time of each of `positions`: every scheduled pulse's code, and zero between
/// them. A code that is not known, as in a gap of the recording, is NaN.
void read_sent(const PulseTrain& train, Range positions, Complex64* sent);

}  // namespace gpuproc
