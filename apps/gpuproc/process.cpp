#include "apps/gpuproc/process.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "apps/gpuproc/console.hpp"
#include "core/host.hpp"
#include "core/start_thread.hpp"
#include "core/text.hpp"
#include "io/container.hpp"
#include "io/publish/staged_path.hpp"
#include "io/stall_watch.hpp"
#include "job/report.hpp"

namespace gpuproc {
namespace {

std::atomic<bool> report_as_json = false;
LastWords take_last_words;
std::recursive_mutex ending;  // Taken for good by the first thread that ends the process.

/// Opens /dev/null for any standard stream that is closed. Otherwise the first file opened would
/// take that stream's number, and receive its text.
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

/// malloc reserves 64 MiB of addresses for each thread, which would use up a `ulimit -v`.
void spare_address_space() {
  rlimit addresses{};
  if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY)
    mallopt(M_ARENA_MAX, 2);
}

/// OpenBLAS picks its kernels by the CPU's model number, and on a model newer than itself takes
/// those for SSE3, which are five times slower. The CPU's features tell better. Only the
/// environment can say so, and changing that is unsafe once there are threads.
void name_the_blas_kernels() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
  const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
  setenv("OPENBLAS_CORETYPE", avx512 ? "SkylakeX" : "Haswell", 0);  // The user's choice stands.
#endif
}

void describe_host() {
  host().is_ours = true;
  host().program = "/proc/self/exe";
  if (const char* folders = std::getenv("GPUPROC_LIBRARY_PATH")) {
    std::ranges::copy(split(folders, ':'), std::back_inserter(host().library_folders));
  }
}

std::atomic<bool> hdf5_crashed = false;

/// HDF5 trusts a file's metadata, and crashes on some damage to it. The thread that waits for
/// signals then cleans up and reports; a crash anywhere else takes its usual course.
void on_crash(int number) {
  std::signal(number, SIG_DFL);
  if (is_inside_hdf5()) {
    hdf5_crashed = true;
    kill(getpid(), SIGTERM);
    sleep(2);  // The clean-up could wait for a lock that this thread holds.
    if (!take_last_words) {
      constexpr std::string_view kLine = "gpuproc: error: HDF5 crashed on a damaged file\n";
      std::ignore = write(STDERR_FILENO, kLine.data(), kLine.size());
      _exit(static_cast<int>(Fault::input));
    }
  }
  raise(number);
}

void catch_crashes() {
  struct sigaction action {};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGABRT, &action, nullptr);
#ifndef GPUPROC_SANITIZED
  // A loop in a file's index sends HDF5 into a recursion that leaves the handler no stack.
  static std::array<char, 64 * kKiB> spare;
  const stack_t stack{.ss_sp = spare.data(), .ss_size = spare.size()};
  sigaltstack(&stack, nullptr);
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE}) sigaction(number, &action, nullptr);
#endif
}

[[noreturn]] void fail(const Error& error, bool damage) {
  ending.lock();
  StagedPath::abandon_all();
  const int exit_code = static_cast<int>(error.fault());
  if (take_last_words) {
    take_last_words(error, damage);
  } else {
    stderr_log()(log::Level::error, error.what());
    if (report_as_json) print_line(Json(failure_report(exit_code, error.what())).text());
  }
  end_process(exit_code);
}

[[noreturn]] void fail_on_damage(const char* symptom) {
  fail(InputError("the HDF5 library {} after opening {}, which is most likely damaged", symptom,
                  last_opened_hdf5()),
       true);
}

[[noreturn]] void watch(const sigset_t& stops, int patience) {
  constexpr timespec kQuarterSecond{0, 250'000'000};
  for (StallWatch hdf5(patience); !hdf5.is_stalled();) {
    const int number = sigtimedwait(&stops, nullptr, &kQuarterSecond);
    if (hdf5_crashed) fail_on_damage("crashed");
    if (number > 0) fail(stopped_by(number), false);
  }
  fail_on_damage("hung");
}

}  // namespace

void prepare_process() {
  occupy_standard_streams();
  allow_many_files();
  spare_address_space();
  name_the_blas_kernels();
  describe_host();
  // Each of the eight default work queues lengthens CUDA's start; a pipeline needs few.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
  // A closed pipe or a file size limit then fails the write, which is reported as any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void report_failures_as_json(bool json) { report_as_json = json; }

void keep_little_free_memory() {
  mallopt(M_MMAP_THRESHOLD, 256 * kKiB);  // Or the tiles of many files would fragment the heap.
  mallopt(M_TRIM_THRESHOLD, 2 * kMiB);
}

sigset_t stop_signals() {
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&stops, SIGHUP);
  return stops;
}

Error stopped_by(int signal) {
  return {static_cast<Fault>(128 + signal),
          fmt::format("stopped by signal {} ({})", signal, strsignal(signal))};
}

void watch_process(LastWords last_words, int patience) {
  take_last_words = std::move(last_words);
  const sigset_t stops = stop_signals();
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  catch_crashes();
  start_thread([stops, patience] { watch(stops, patience); }).detach();
}

void end_process(int exit_code) {
  ending.lock();
  std::fflush(stdout);
  _exit(exit_code);
}

void end_process(const Error& error) { fail(error, false); }

}  // namespace gpuproc
