#include "apps/gpuproc/process.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "apps/gpuproc/console.hpp"
#include "io/container.hpp"
#include "io/publish/staged_path.hpp"
#include "job/report.hpp"

namespace gpuproc {
namespace {

bool report_as_json = false;
std::recursive_mutex ending;  // Taken for good by the first thread that ends the process.

/// Or the first file opened would take a closed stream's number, and receive its text.
void occupy_standard_streams() {
  int descriptor = 0;
  while (descriptor >= 0 && descriptor <= STDERR_FILENO) descriptor = open("/dev/null", O_RDWR);
  close(descriptor);
}

/// A virtual dataset keeps each of its source files open, and may have thousands.
void allow_many_files() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

std::atomic<bool> hdf5_crashed = false;

/// HDF5 trusts a file's metadata, and crashes on some damage to it. The thread that waits for
/// signals then cleans up and reports; a crash anywhere else takes its usual course.
[[maybe_unused]] void on_crash(int number) {
  std::signal(number, SIG_DFL);
  if (is_inside_hdf5()) {
    hdf5_crashed = true;
    kill(getpid(), SIGTERM);
    sleep(2);  // The clean-up could wait for a lock that this thread holds.
  }
  raise(number);
}

[[noreturn]] void fail(int exit_code, const std::string& message) {
  ending.lock();
  StagedPath::abandon_all();
  stderr_log()(log::Level::error, message);
  if (report_as_json) print_line(Json(failure_report(exit_code, message)).text());
  end_process(exit_code);
}

}  // namespace

void guard_process(bool json) {
  report_as_json = json;
  occupy_standard_streams();
  allow_many_files();
  // Each of the eight default work queues lengthens CUDA's start; a pipeline needs few.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
  // A closed pipe or a file size limit then fails the write, which is reported as any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {  // nohup asks us to outlive the terminal.
    std::signal(SIGHUP, SIG_DFL);
    sigaddset(&stops, SIGHUP);
  }
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
#ifndef GPUPROC_SANITIZED
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE}) std::signal(number, on_crash);
#endif
  std::thread([stops] {
    int number = 0;
    sigwait(&stops, &number);
    if (hdf5_crashed) {
      end_process(
          InputError("the HDF5 library crashed after opening {}, which is most likely damaged",
                     last_opened_hdf5()));
    }
    fail(128 + number, fmt::format("stopped by signal {} ({})", number, strsignal(number)));
  }).detach();
}

void end_process(int exit_code) {
  ending.lock();
  std::fflush(stdout);
  _exit(exit_code);
}

void end_process(const Error& error) { fail(static_cast<int>(error.fault()), error.what()); }

}  // namespace gpuproc
