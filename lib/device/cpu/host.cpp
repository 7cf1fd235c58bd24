#include "device/cpu/host.hpp"

#include <cstdlib>

#include "core/control_groups.hpp"
#include "core/pages.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"

namespace gpuproc {
namespace {

Index free_memory() {
  return std::min(parse_size(value_after("/proc/meminfo", "MemAvailable")).value_or(kHuge),
                  memory_left_in_control_groups());
}

}  // namespace

HostInfo describe_host() {
  return {value_after("/proc/cpuinfo", "model name"), free_memory(),
          parse_size(value_after("/proc/meminfo", "MemTotal")).value_or(0)};
}

Index usable_host_memory() { return free_memory() / 4 * 3; }

Buffer allocate_host(Index bytes) {
  return {allocate_pages(bytes), [](std::byte* owned) { std::free(owned); }};
}

}  // namespace gpuproc
