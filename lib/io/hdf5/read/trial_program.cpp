#include "io/hdf5/read/trial_program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <fstream>
#include <iostream>
#include <memory>
#include <mutex>
#include <set>

#include "core/forks.hpp"
#include "core/host.hpp"
#include "io/container.hpp"
#include "io/hdf5/library.hpp"
#include "io/hdf5/read/open_file.hpp"

namespace gpuproc {
namespace {

/// The child must not keep the host's pipes open. glibc has a call for this only from 2.34 on.
void close_other_descriptors(posix_spawn_file_actions_t& files) {
  std::error_code unknown;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unknown)) {
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor > STDERR_FILENO) posix_spawn_file_actions_addclose(&files, descriptor);
  }
}

/// The parent's end of a program that is in try_hdf5_files(). That ends when the socket closes.
class TrialProgram {
 public:
  TrialProgram() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    close_other_descriptors(files);
    posix_spawnattr_t session;  // One of its own, which Ctrl-C does not reach.
    posix_spawnattr_init(&session);
    posix_spawnattr_setflags(&session, POSIX_SPAWN_SETSID);
    std::string program = host().program;
    std::string word = kTryFilesWord;
    const std::array<char*, 3> words{program.data(), word.data(), nullptr};
    posix_spawn(&child_, program.c_str(), &files, &session, words.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&session);
    close(ends[1]);
    socket_ = ends[0];
  }
  TrialProgram(const TrialProgram&) = delete;
  TrialProgram& operator=(const TrialProgram&) = delete;
  ~TrialProgram() {
    if (is_our_child()) {
      shutdown(socket_, SHUT_RDWR);  // A forked process may hold a copy of the socket.
      waitpid(child_, nullptr, 0);
    }
    close(socket_);
  }

  /// False after a fork, since the program is then another process's child.
  [[nodiscard]] bool is_our_child() const { return child_ > 0 && parent_ == getpid(); }

  [[nodiscard]] bool answers(const std::string& path) const {
    char mark = 0;
    return TEMP_FAILURE_RETRY(send(socket_, path.c_str(), path.size() + 1, MSG_NOSIGNAL)) > 0 &&
           TEMP_FAILURE_RETRY(read(socket_, &mark, 1)) == 1;
  }

 private:
  pid_t parent_ = getpid();
  pid_t child_ = -1;
  int socket_ = -1;
};

using Identity = std::tuple<dev_t, ino_t, time_t, long>;

// No trial runs under this lock, so one that hangs holds up no other job.
std::mutex trial_mutex;
[[maybe_unused]] const bool trial_mutex_survives_forks = keep_free_across_forks(trial_mutex);
std::unique_ptr<TrialProgram> idle_program;
std::set<Identity> sound_files;

bool survives(const std::string& name) {
  std::unique_ptr<TrialProgram> program;
  const auto swap_with_idle = [&program] {
    const std::scoped_lock lock(trial_mutex);
    program.swap(idle_program);
  };
  swap_with_idle();
  if (!program || !program->is_our_child() || !program->answers(name)) {
    // Something else may have ended the old one, so only a new one's end counts.
    program = std::make_unique<TrialProgram>();
    if (!program->answers(""))
      throw DeviceError("cannot run {}, which tries HDF5 files for damage",
                        host().program.string());
    if (!program->answers(name)) return false;
  }
  swap_with_idle();
  return true;
}

/// None for a file so new that a further write might leave its time of change the same.
std::optional<Identity> settled_identity(const std::filesystem::path& path) {
  using namespace std::chrono;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  const auto changed = seconds(status.st_ctim.tv_sec) + nanoseconds(status.st_ctim.tv_nsec);
  if (system_clock::now().time_since_epoch() - changed < milliseconds(50)) return std::nullopt;
  return Identity{status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

/// From version 2 of the superblock on, damaged metadata fails its checksum.
bool has_checksums(const std::filesystem::path& path) {
  std::array<char, 9> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return std::string_view(start.data(), 4) == "\x89HDF" && start.back() >= 2;
}

void ignoring_errors(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the parent will meet it too.
  }
}

void read_all_metadata(const std::filesystem::path& path, ThreadPool& pool) {
  const ContainerPtr file = open_hdf5(path, pool);
  const hdf5::Id id = hdf5::open_file(path);
  ignoring_errors([&] { std::ignore = file->attributes("/"); });
  for (const DatasetInfo& entry : file->entries()) {
    for (std::string object = entry.path; !object.empty(); object.resize(object.rfind('/'))) {
      ignoring_errors([&] { std::ignore = file->attributes(object); });
    }
    ignoring_errors([&] { std::ignore = file->axes_of(entry.path); });
    ignoring_errors([&] {  // This walks the index of its chunks.
      hdf5::guarded(Fault::input, path, [&] {
        return H5Dget_storage_size(*hdf5::Id(H5Dopen2(*id, entry.path.c_str(), H5P_DEFAULT)));
      });
    });
  }
}

}  // namespace

bool hdf5::survives_in_program(const std::filesystem::path& path) {
  constexpr std::size_t kMostRemembered = 4096;
  const std::optional<Identity> identity = settled_identity(path);
  if (const std::scoped_lock lock(trial_mutex); identity && sound_files.contains(*identity))
    return true;
  if (!survives(std::filesystem::absolute(path))) return false;
  const std::scoped_lock lock(trial_mutex);
  if (sound_files.size() == kMostRemembered) sound_files.clear();
  if (identity) sound_files.insert(*identity);
  return true;
}

bool is_safe_to_open_hdf5(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing) || has_checksums(path)) return true;
  return hdf5::survives_in_program(path);
}

void try_hdf5_files() {
  ThreadPool pool(1);
  for (std::string path; std::getline(std::cin, path, '\0'); std::cout << '.' << std::flush) {
    ignoring_errors([&] { read_all_metadata(path, pool); });
  }
}

}  // namespace gpuproc
