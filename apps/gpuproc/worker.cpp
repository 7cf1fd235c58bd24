#include "apps/gpuproc/worker.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <mutex>

namespace gpuproc {
namespace {

/// The kinds of a worker's last message. Its subject is the exit code.
constexpr int kFailed = -1;
constexpr int kDamaged = -2;

using Header = std::array<Index, 3>;  // Kind, subject, and the length of the text.

std::atomic<pid_t> worker = 0;
std::atomic<int> stop_signal = 0;

void pass_on(int number) {
  stop_signal = number;
  if (const pid_t child = worker) kill(child, number);
}

void pass_stops_on(const sigset_t& stops) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (sigismember(&stops, number) == 1) std::signal(number, pass_on);
  }
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, the worker's status is lost.
}

[[noreturn]] void be_worker(pid_t parent, int pipe, int patience,
                            const std::function<void(const Send&)>& work) {
  // SIGKILL cannot be passed on, and must leave no worker running.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) end_process(1);
  std::FILE* out = fdopen(pipe, "w");
  std::mutex sending;
  const Send send = [&](const Message& message) {
    const Header header{message.kind, message.subject, length_of(message.text)};
    const std::scoped_lock lock(sending);
    std::fwrite(header.data(), sizeof header, 1, out);
    std::fwrite(message.text.data(), 1, message.text.size(), out);
    std::fflush(out);
  };
  try {
    watch_process(
        [&send](const Error& error, bool damage) {
          send({damage ? kDamaged : kFailed, static_cast<int>(error.fault()), error.what()});
        },
        patience);
    work(send);
    end_process(0);
  } catch (const std::exception& error) {
    end_process(as_error(error));
  }
}

/// Listens to the worker until it ends. Returns its last message, if that is an error.
std::optional<Message> listen(int pipe, const Send& receive) {
  std::FILE* in = fdopen(pipe, "r");
  std::optional<Message> last;
  for (Header header{}; std::fread(header.data(), sizeof header, 1, in) == 1;) {
    Message message{static_cast<int>(header[0]), header[1], std::string(header[2], '\0')};
    if (std::fread(message.text.data(), 1, header[2], in) != message.text.size()) break;
    message.kind < 0 ? void(last = message) : receive(message);
  }
  std::fclose(in);
  return last;
}

}  // namespace

std::optional<Error> run_in_worker(const std::function<void(const Send&)>& work,
                                   const Send& receive, int patience) {
  const sigset_t stops = stop_signals();
  sigprocmask(SIG_BLOCK, &stops, nullptr);
  pass_stops_on(stops);
  if (stop_signal != 0) throw stopped_by(stop_signal);
  std::array<int, 2> pipe{};
  const pid_t parent = getpid();
  const pid_t child = pipe2(pipe.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw DeviceError("cannot start a process: {}", std::strerror(errno));
  close(pipe[child == 0 ? 0 : 1]);
  if (child == 0) be_worker(parent, pipe[1], patience, work);

  worker = child;
  sigprocmask(SIG_UNBLOCK, &stops, nullptr);
  const std::optional<Message> last = listen(pipe[0], receive);
  worker = 0;
  int status = 0;
  waitpid(child, &status, 0);

  if (stop_signal != 0) throw stopped_by(stop_signal);
  if (last && last->kind == kDamaged) return Error(Fault::input, last->text);
  if (last) throw Error(static_cast<Fault>(last->subject), last->text);
  if (WIFEXITED(status)) {
    if (WEXITSTATUS(status) == 0) return std::nullopt;
    throw InternalError("a worker ended with the code {}", WEXITSTATUS(status));
  }
  if (WTERMSIG(status) == SIGKILL) {
    return DeviceError("its process was killed, most likely for want of memory; try --max-memory");
  }
  return InputError("its process crashed ({}); the file is most likely damaged",
                    strsignal(WTERMSIG(status)));
}

}  // namespace gpuproc
