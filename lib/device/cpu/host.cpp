#include "device/cpu/host.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

/// The rest of the first line that starts with `key`; empty if there is none.
std::string value_after(const std::filesystem::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(key)) continue;
    return line.substr(std::min(line.size(), line.find_first_not_of(" \t:", key.size())));
  }
  return {};
}

/// Batch schedulers and containers limit memory by control group, which /proc/meminfo ignores.
Index room_in_control_groups() {
  const std::filesystem::path root = "/sys/fs/cgroup";
  Index room = kHuge;
  for (std::filesystem::path group = value_after("/proc/self/cgroup", "0::"); !group.empty();
       group = group.has_relative_path() ? group.parent_path() : "") {
    const std::filesystem::path folder = root / group.relative_path();
    if (const auto limit = parse_integer(value_after(folder / "memory.max", ""))) {
      // Cached file pages are given up on demand, so only anonymous memory counts as taken.
      room = std::min(
          room, *limit - parse_integer(value_after(folder / "memory.stat", "anon ")).value_or(0));
    }
  }
  return std::max<Index>(room, 0);
}

Index free_memory() {
  return std::min(parse_size(value_after("/proc/meminfo", "MemAvailable")).value_or(kHuge),
                  room_in_control_groups());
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
