#include "io/staged_path.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <random>
#include <set>

#include "core/text.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

constexpr Index kTokenLength = 16;

std::mutex staged_mutex;
std::set<const StagedPath*> staged_paths;

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

fs::path temporary_for(fs::path lock_path, const std::string& token) {
  return lock_path.replace_extension(token + ".tmp");
}

}  // namespace

void StagedPath::check_target(const fs::path& target, PublishOptions options) {
  std::error_code error;
  const fs::file_status status = fs::status(target, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw OutputError("{} is a {}; name a file to write", target.string(),
                      fs::is_directory(status) ? "directory" : "device, pipe or socket");
  }
  if (fs::exists(status) && !options.overwrite) {
    throw OutputError("{} exists; pass --overwrite or --skip-existing", target.string());
  }
  if (!target.has_filename() || access((folder_of(target) / ".").c_str(), W_OK) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw OutputError("cannot write '{}' in {}: {}", target.filename().string(),
                      folder_of(target).string(), cause);
  }
}

StagedPath::StagedPath(fs::path target, PublishOptions options)
    : target_(std::move(target)),
      options_(options),
      // A hash, because the target's own name may leave no room for a suffix.
      lock_path_(folder_of(target_) /
                 (".gpuproc-" + stable_hash(target_.filename().string()) + ".lock")) {
  check_target(target_, options_);
  const std::scoped_lock guard(staged_mutex);
  lock();
  const std::string token = stable_hash(fmt::format("{} {}", getpid(), std::random_device()()));
  temporary_ = temporary_for(lock_path_, token);
  try {
    if (lock_->size() == kTokenLength) {
      std::string killed(kTokenLength, '0');
      lock_->read(0, kTokenLength, reinterpret_cast<std::byte*>(killed.data()));
      std::error_code ignored;
      if (killed.find_first_not_of("0123456789abcdef") == std::string::npos) {
        fs::remove_all(temporary_for(lock_path_, killed), ignored);
      }
    }
    lock_->write(0, kTokenLength, reinterpret_cast<const std::byte*>(token.data()));
  } catch (...) {
    remove_files();
    throw;
  }
  staged_paths.insert(this);
}

void StagedPath::lock() {
  for (struct stat held{}; held.st_nlink == 0;) {  // Its last holder may just have removed it.
    lock_ = std::make_unique<PosixFile>(lock_path_, O_RDWR | O_CREAT | O_NOFOLLOW, Fault::output,
                                        target_.string());
    // Without locks, a second run removes the first one's temporary, which then fails cleanly.
    if (flock(lock_->descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw OutputError("another gpuproc is writing {}", target_.string());
    }
    if (fstat(lock_->descriptor(), &held) != 0) return;
  }
}

StagedPath::~StagedPath() {
  const std::scoped_lock guard(staged_mutex);
  remove_files();
  staged_paths.erase(this);
}

void StagedPath::publish() {
  if (options_.sync) PosixFile(temporary_, O_RDONLY, Fault::output, target_.string()).sync();
  {
    const std::scoped_lock guard(staged_mutex);
    check_target(target_, options_);
    std::error_code error;
    fs::rename(temporary_, target_, error);
    if (error) throw OutputError("cannot write {}: {}", target_.string(), error.message());
  }
  if (options_.sync)
    PosixFile(folder_of(target_), O_RDONLY, Fault::output, target_.string()).sync();
}

void StagedPath::remove_files() const noexcept {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
  fs::remove(lock_path_, ignored);
}

void StagedPath::abandon_all() noexcept {
  staged_mutex.lock();
  for (const StagedPath* staged : staged_paths) staged->remove_files();
}

}  // namespace gpuproc
