#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>

#include "core/host.hpp"
#include "core/log.hpp"
#include "io/container.hpp"
#include "io/hdf5/library.hpp"
#include "io/hdf5/read/trial_program.hpp"

namespace gpuproc {
namespace {

/// From version 2 of the superblock on, damaged metadata fails its checksum.
bool has_checksums(const std::filesystem::path& path) {
  std::array<char, 9> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return std::string_view(start.data(), 4) == "\x89HDF" && start.back() >= 2;
}

/// In the child. It writes a byte to `pipe` if it lives through the listing.
[[noreturn]] void try_listing(const std::filesystem::path& path, int pipe) {
  // The parent's handlers would clean up its outputs, or wait for a thread that is not here.
  for (const int number : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGALRM}) std::signal(number, SIG_DFL);
  constexpr rlimit kCpuSeconds{2, 2};
  constexpr rlimit kNoCoreFile{0, 0};
  setrlimit(RLIMIT_CPU, &kCpuSeconds);
  setrlimit(RLIMIT_CORE, &kNoCoreFile);
  alarm(20);  // Another thread may have held a lock at the fork.
  close(STDERR_FILENO);
  try {
    const log::Scope silence(nullptr);
    ThreadPool pool(1);
    const ContainerPtr file = open_hdf5(path, pool);
    std::ignore = file->attributes("/");
    std::ignore = file->entries();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the parent will meet it too.
  }
  std::ignore = write(pipe, "", 1);
  _exit(0);
}

}  // namespace

bool is_safe_to_open_hdf5(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing) || has_checksums(path)) return true;
  if (!host().program.empty()) {
    const auto lock = hdf5::lock_library();
    return hdf5::survives_in_program(path);
  }
  std::array<int, 2> pipe{};
  pid_t child = -1;
  {
    const auto lock = hdf5::lock_library();  // So the child gets the library between two calls.
    if (pipe2(pipe.data(), O_CLOEXEC) != 0) return true;
    child = fork();
    if (child == 0) try_listing(path, pipe[1]);
    close(pipe[1]);
  }
  char mark = 0;
  ssize_t count = 0;
  do {
    count = read(pipe[0], &mark, 1);
  } while (count < 0 && errno == EINTR);
  close(pipe[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  return child < 0 || count == 1;  // Without a trial, the file gets the benefit of the doubt.
}

}  // namespace gpuproc
