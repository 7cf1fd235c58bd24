#pragma once

#include <optional>

#include "pipeline/operation.hpp"
#include "pipeline/stages.hpp"
#include "pipeline/workspace.hpp"

namespace gpuproc {

struct RunOptions {
  std::optional<Index> max_memory;  ///< Never more than is free is taken, whatever this says.
  Chunking chunking;
  std::optional<Range> rows;  ///< A part of the output; by default all of it.
  Progress progress;
};

struct RunReport {
  Plan plan;
  StageSeconds seconds;
};

/// The plan that run_operation would try first.
[[nodiscard]] Plan plan_operation(const Operation& operation, Workspace& workspace,
                                  const RunOptions& options);

/// Plans, allocates, and runs `operation` into `sink`, which it leaves open.
/// If an allocation fails, it plans again with half the memory, down to what one row needs.
RunReport run_operation(const Operation& operation, Workspace& workspace, Sink& sink,
                        const RunOptions& options);

}  // namespace gpuproc
