#pragma once

#include "core/thread_pool.hpp"
#include "ops/pulsed/feed/gate_windows.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

/// Reading single pulses, outside the pipeline's steps.
namespace gpuproc {

/// Fills `code` with a pulse's tx and returns its energy; 0 if it is all zero or not finite.
double read_code(const PulseTrain& train, Index pulse, Complex64* code);

/// False if the pulse's samples in `windows` are not all finite, or are all zero as in a dropout.
[[nodiscard]] bool was_received(const PulseTrain& train, const GateWindows& windows, Index pulse);

/// True if it has a code and was received.
[[nodiscard]] bool is_valid(const PulseTrain& train, const GateWindows& windows, Index pulse);

/// Cuts `pulses` into batches of a bounded size, in order, passing over gaps in the recording.
void for_each_recorded_batch(const PulseTrain& train, Range pulses,
                             const std::function<void(Range)>& visit);

/// Visits them in order, on the calling thread.
void for_each_valid_pulse(const PulseTrain& train, const GateWindows& windows, Range pulses,
                          ThreadPool& pool, const std::function<void(Index)>& visit);

/// `runs` without the positions whose `samples` are not finite. Those start at positions.begin.
[[nodiscard]] std::vector<Range> finite_runs(const std::vector<Range>& runs, Range positions,
                                             const Complex64* samples);

/// The samples at any `delays` of a pulse. Those outside its row or the recording, and those that
/// are not finite, are zero.
void read_around_gates(const PulseTrain& train, Index pulse, Range delays, Complex64* out);

/// The range resolution of a code in samples: the width of its autocorrelation at half its height.
/// That is the baud of a phase code, and the whole length of a plain pulse.
[[nodiscard]] double resolution_of(const Complex64* code, Index length);

}  // namespace gpuproc
