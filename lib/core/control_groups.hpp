#pragma once

#include "core/index.hpp"

/// Schedulers and containers limit a process by control groups, of version 1 or 2. Neither
/// /proc/meminfo nor the affinity mask shows those limits. Each function gives the tightest among
/// the process's group and those above it, or kHuge if there is none.
namespace gpuproc {

/// The bytes that may still be allocated.
[[nodiscard]] Index memory_left_in_control_groups();
/// The quota of CPU time, in whole CPUs, rounded up.
[[nodiscard]] Index cpus_in_control_groups();

}  // namespace gpuproc
