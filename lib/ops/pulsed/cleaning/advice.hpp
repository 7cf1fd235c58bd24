#pragma once

#include "core/thread_pool.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {

/// Warns of what will spoil the result unless a cleaning option is given. It reads a few pulses.
void advise_on_cleaning(const PulseTrain& train, const CleaningOptions& options, Index period,
                        PulseSum sum, ThreadPool& pool);

}  // namespace gpuproc
