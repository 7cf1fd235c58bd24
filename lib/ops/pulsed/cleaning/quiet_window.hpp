#pragma once

#include "core/thread_pool.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {

/// The quietest of all samples that the receiver delivers, whichever the gates are: a window of at
/// most `longest` from the pulse's start. A noise window of the `cleaning` is taken as it is,
/// unless it is shorter than the code, and a longer one has the same power.
[[nodiscard]] Range find_quiet_window(const PulseTrain& train, const CleaningOptions& cleaning,
                                      Index longest, ThreadPool& pool);

}  // namespace gpuproc
