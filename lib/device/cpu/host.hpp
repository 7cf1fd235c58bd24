#pragma once

#include <string>

#include "device/device.hpp"

namespace gpuproc {

struct HostInfo {
  std::string name;
  Index free_memory = 0;  ///< The free memory, within the limits of this process's control group.
  Index total_memory = 0;
};

[[nodiscard]] HostInfo describe_host();

/// The free memory, less room for the page cache and for other processes.
[[nodiscard]] Index usable_host_memory();

/// Page-aligned memory, in huge pages where the system has them. Throws OutOfMemory.
[[nodiscard]] Buffer allocate_host(Index bytes);

}  // namespace gpuproc
