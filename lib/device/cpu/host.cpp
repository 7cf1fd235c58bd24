#include "device/cpu/host.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "core/control_groups.hpp"
#include "core/error.hpp"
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
  constexpr Index kHugePage = 2 * kMiB;
  const bool large = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? kHugePage : 4 * kKiB, std::max<Index>(bytes, 1)) != 0) {
    throw OutOfMemory("cannot allocate {} of host memory", format_size(bytes));
  }
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), [](std::byte* owned) { std::free(owned); }};
}

}  // namespace gpuproc
