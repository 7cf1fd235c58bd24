#pragma once

#include <optional>

#include "pipeline/computation.hpp"
#include "pipeline/stages.hpp"
#include "pipeline/workspace.hpp"

namespace gpuproc {

struct RunOptions {
  std::optional<Index> max_memory;  ///< Never more than is free is taken, whatever this says.
  bool max_memory_is_free = false;  ///< The caller has just looked, which is slow to repeat.
  Chunking chunking;
  std::optional<Range> rows;  ///< A part of the output; by default all of it.
  Progress progress;
};

struct RunReport {
  Plan plan;
  StageSeconds seconds;
};

/// The plan that run_computation would try first.
[[nodiscard]] Plan plan_computation(const Computation& computation, Workspace& workspace,
                                    const RunOptions& options);

/// Plans, allocates, and runs `computation` into `sink`, which it leaves open.
/// If an allocation fails, it plans again with half the memory, down to what one row needs.
RunReport run_computation(const Computation& computation, Workspace& workspace, Sink& sink,
                          const RunOptions& options);

}  // namespace gpuproc
