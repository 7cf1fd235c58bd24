#pragma once

#include "core/thread_pool.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {

/// Adds to `options` what the echo needs and they leave open: the receiver's window, and the
/// removal of an offset that would show in periods of so many pulses. It reads a few pulses of
/// `train`, to which the options have been applied.
void add_needed_cleaning(CleaningOptions& options, const PulseTrain& train, Index period,
                         PulseSum sum, ThreadPool& pool);

}  // namespace gpuproc
