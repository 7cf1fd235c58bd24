#pragma once

#include "job/batch.hpp"

namespace gpuproc {

/// Runs a batch in a worker process, prints its reports, and returns how many files failed.
///
/// If the worker crashes or hangs, any of the files that it had begun may be at fault. Each is
/// tried again by itself in a new process, and fails only if it costs that one too. A new worker
/// then takes the rest.
[[nodiscard]] Index supervise(Batch& batch, bool json);

}  // namespace gpuproc
