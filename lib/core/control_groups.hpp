#pragma once

#include <filesystem>
#include <string>

#include "core/index.hpp"

/// Schedulers and containers limit a process by control groups, of version 1 or 2. Neither
/// /proc/meminfo nor the affinity mask shows those limits. Each function gives the tightest among
/// the process's group and those above it, or kHuge if there is none.
namespace gpuproc {

/// The bytes that may still be allocated.
[[nodiscard]] Index memory_left_in_control_groups();
/// The quota of CPU time, in whole CPUs, rounded up.
[[nodiscard]] Index cpus_in_control_groups();

/// The rest of the first line of a kernel's text file that starts with `key`; empty without one.
[[nodiscard]] std::string value_after(const std::filesystem::path& file, std::string_view key);

}  // namespace gpuproc
