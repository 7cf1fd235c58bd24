#include "io/stall_watch.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "core/text.hpp"
#include "core/text_file.hpp"

namespace gpuproc {
namespace {

std::atomic<pid_t> thread_inside = 0;
std::atomic<Index> calls = 0;

}  // namespace

void StallWatch::note(bool inside) noexcept {
  thread_local const pid_t thread = static_cast<pid_t>(syscall(SYS_gettid));
  thread_inside = inside ? thread : 0;
  ++calls;
}

bool StallWatch::is_stalled() {
  const pid_t thread = thread_inside;
  if (thread == 0) return false;
  const std::filesystem::path folder = fmt::format("/proc/self/task/{}", thread);
  const std::string line = value_after(folder / "stat", "");
  // The fields after the thread's name; see proc(5).
  const std::vector<std::string> fields = split(line.substr(line.rfind(')') + 1), ' ');
  if (fields.size() < 13) return false;
  const std::string& page_faults = fields[8];
  const std::string progress =
      fmt::format("{} {} {} {}", calls.load(), page_faults, value_after(folder / "io", "syscr"),
                  value_after(folder / "io", "syscw"));
  const Index ticks = parse_integer(fields[12]).value_or(0);
  if (progress != progress_) {
    progress_ = progress;
    ticks_ = ticks;
  }
  return ticks - ticks_ >= seconds_ * sysconf(_SC_CLK_TCK);
}

}  // namespace gpuproc
