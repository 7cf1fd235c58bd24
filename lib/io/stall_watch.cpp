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
  const std::string line = value_after(fmt::format("/proc/self/task/{}/stat", thread), "");
  // The fields after the thread's name; see proc(5).
  const std::vector<std::string> fields = split(line.substr(line.rfind(')') + 1), ' ');
  if (fields.size() < 13) return false;
  const Index page_faults = parse_integer(fields[8]).value_or(0);
  const Index ticks = parse_integer(fields[12]).value_or(0);
  if (const Index now = calls; now != calls_ || page_faults != page_faults_) {
    calls_ = now;
    page_faults_ = page_faults;
    ticks_ = ticks;
  }
  return ticks - ticks_ >= seconds_ * sysconf(_SC_CLK_TCK);
}

}  // namespace gpuproc
