#include "io/publish/staged_path.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <random>
#include <set>

#include "core/forks.hpp"
#include "core/text.hpp"
#include "io/format.hpp"
#include "io/publish/folder_listing.hpp"
#include "io/publish/journal.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

constexpr Index kTokenLength = 16;
constexpr Index kLongestJournal = 64 * kMiB;

std::mutex staged_mutex;
[[maybe_unused]] const bool staged_mutex_survives_forks = keep_free_across_forks(staged_mutex);
std::set<const StagedPath*> staged_paths;

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// "out/" and "out" are one directory; a file's name must not end in a slash.
fs::path named(const fs::path& target, bool directory) {
  return directory && !target.has_filename() ? target.parent_path() : target;
}

/// A hash, because the target's own name may leave no room for a suffix.
std::string hidden_name(const fs::path& target) {
  return ".gpuproc-" + stable_hash(target.filename().string());
}

/// It holds the token in the temporary's name, and then the journal.
fs::path lock_for(const fs::path& target, const fs::path& part_of) {
  const std::string output = part_of.empty() ? "" : hidden_name(part_of);
  return folder_of(target) / (output + hidden_name(target) + ".lock");
}

fs::path temporary_for(fs::path lock_path, const std::string& token) {
  return lock_path.replace_extension(token + ".tmp");
}

/// Where an old directory waits, on file systems that cannot exchange two names.
fs::path displaced_for(fs::path temporary) { return temporary.replace_extension("old"); }

fs::path scratch_for(fs::path temporary) { return temporary.replace_extension("work"); }

void remove_temporary(const fs::path& temporary) noexcept {
  std::error_code error;
  // On a signal, other threads may still be adding files to a directory, or removing them.
  for (const fs::path& path : {temporary, scratch_for(temporary)}) {
    for (int attempt = 0; attempt < 64; ++attempt) {
      fs::remove_all(path, error);
      if (error != std::errc::directory_not_empty && error != std::errc::no_such_file_or_directory)
        break;
    }
  }
  fs::remove_all(displaced_for(temporary), error);
}

/// Null if another process holds the lock.
std::unique_ptr<PosixFile> take_lock(const fs::path& path, const fs::path& target) {
  std::unique_ptr<PosixFile> lock;
  // The lock's last holder may just have removed it.
  for (int attempt = 0; attempt < 64; ++attempt) {
    lock = std::make_unique<PosixFile>(path, O_RDWR | O_CREAT | O_NOFOLLOW, Fault::output, target);
    // Without locks, a second run removes the first one's temporary, which then fails cleanly.
    if (flock(lock->descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return nullptr;
    struct stat held {};
    if (fstat(lock->descriptor(), &held) != 0 || held.st_nlink > 0) break;
  }
  return lock;
}

/// Removes what the last holder of `lock` left behind.
LastRun clear_up(const PosixFile& lock, const fs::path& path, const fs::path& target) {
  std::string text(std::min(lock.size(), kLongestJournal), '\0');
  lock.read(0, length_of(text), reinterpret_cast<std::byte*>(text.data()));
  const std::string token = text.substr(0, kTokenLength);
  if (length_of(token) < kTokenLength ||
      token.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return LastRun::ended;
  }
  const std::string journal = text.substr(kTokenLength);
  const bool published = was_published(journal, target);
  if (published) remove_obsolete(journal, target);
  remove_temporary(temporary_for(path, token));
  return published ? LastRun::killed_after_publishing : LastRun::killed;
}

LastRun clear_up_if_abandoned(const fs::path& path, const fs::path& target) {
  std::error_code ignored;
  if (!fs::exists(path, ignored) || access(path.c_str(), W_OK) != 0) return LastRun::ended;
  const std::scoped_lock guard(staged_mutex);
  const std::unique_ptr<PosixFile> lock = take_lock(path, target);
  if (!lock) return LastRun::ended;
  const LastRun last = clear_up(*lock, path, target);
  fs::remove(path, ignored);
  return last;
}

/// Replacing a directory deletes all that it holds, so it must hold nothing but an earlier result.
void require_only_files_of(const Format& format, const fs::path& target) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(target, error)) {
    if (format.is_ours(entry.path())) continue;
    throw OutputError(
        "{} holds {}, which is no part of a {} output of gpuproc; choose another name",
        target.string(), entry.path().filename().string(), format.name);
  }
  if (error) throw OutputError("cannot list {}: {}", target.string(), error.message());
}

void sync_path(const fs::path& path, const fs::path& label) {
  PosixFile(path, O_RDONLY, Fault::output, label).sync();
}

/// False, with errno set, on failure. Network file systems lack renameat2's flags.
bool move_into_place(const fs::path& from, const fs::path& to, bool exchange, bool overwrite) {
  const unsigned flags = exchange ? RENAME_EXCHANGE : overwrite ? 0 : RENAME_NOREPLACE;
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags) == 0) return true;
  if (errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP) return false;
  const fs::path displaced = displaced_for(from);
  if (exchange && std::rename(to.c_str(), displaced.c_str()) != 0) return false;
  if (std::rename(from.c_str(), to.c_str()) == 0) return true;
  const int cause = errno;
  if (exchange) std::rename(displaced.c_str(), to.c_str());
  errno = cause;
  return false;
}

}  // namespace

void StagedPath::check_target(const fs::path& name, const PublishOptions& options) {
  const fs::path target = named(name, options.directory != nullptr);
  std::error_code error;
  const fs::file_status status = fs::status(target, error);
  if (fs::exists(status)) {
    if (options.directory ? !fs::is_directory(status) : !fs::is_regular_file(status)) {
      const char* kind = fs::is_directory(status) ? "directory" : "device, pipe or socket";
      throw OutputError("{} is a {}; name a {} to write", target.string(),
                        fs::is_regular_file(status) ? "file" : kind,
                        options.directory ? "directory" : "file");
    }
    if (!options.overwrite) {
      throw OutputError("{} exists; pass --overwrite or --skip-existing", target.string());
    }
    if (options.directory) require_only_files_of(*options.directory, target);
  }
  if (!target.has_filename() || target.filename() == "." || target.filename() == "..") {
    throw OutputError("'{}' does not end in a name for the output", target.string());
  }
  if (error == std::errc::filename_too_long ||
      access((folder_of(target) / ".").c_str(), W_OK) != 0) {
    throw OutputError("cannot write '{}' in {}: {}", target.filename().string(),
                      folder_of(target).string(), std::generic_category().message(errno));
  }
}

LastRun StagedPath::remove_leftovers(const fs::path& name, const fs::path& part_of) {
  const fs::path target = named(name, true);
  return clear_up_if_abandoned(lock_for(target, part_of), target);
}

void StagedPath::remove_leftovers_of_parts(const fs::path& output, const FolderListing& listing) {
  for (const std::string& lock : listing.starting_with(hidden_name(output) + ".gpuproc-")) {
    clear_up_if_abandoned(folder_of(output) / lock, output);
  }
}

StagedPath::StagedPath(const fs::path& target, PublishOptions options)
    : target_(named(target, options.directory != nullptr)),
      options_(std::move(options)),
      lock_path_(lock_for(target_, options_.part_of)) {
  remove_leftovers(target_, options_.part_of);
  check_target(target_, options_);
  const std::scoped_lock guard(staged_mutex);
  lock_ = take_lock(lock_path_, target_);
  if (!lock_) throw OutputError("another gpuproc is writing {}", target_.string());
  const std::string token = stable_hash(fmt::format("{} {}", getpid(), std::random_device()()));
  temporary_ = temporary_for(lock_path_, token);
  try {
    lock_->write(0, kTokenLength, reinterpret_cast<const std::byte*>(token.data()));
    if (options_.directory && mkdir(temporary_.c_str(), 0777) != 0) fail();
  } catch (...) {
    remove_files();
    throw;
  }
  staged_paths.insert(this);
}

StagedPath::~StagedPath() {
  const std::scoped_lock guard(staged_mutex);
  remove_files();
  staged_paths.erase(this);
}

void StagedPath::publish(const std::vector<fs::path>& obsolete) {
  if (options_.sync) {
    std::error_code not_a_directory;
    for (const fs::path& file : fs::directory_iterator(temporary_, not_a_directory)) {
      sync_path(file, target_);
    }
    sync_path(temporary_, target_);
  }
  const std::string journal = obsolete.empty() ? "" : make_journal(temporary_, obsolete);
  lock_->write(kTokenLength, length_of(journal),
               reinterpret_cast<const std::byte*>(journal.data()));
  if (options_.sync && !journal.empty()) lock_->sync();
  {
    const std::scoped_lock guard(staged_mutex);
    check_target(target_, options_);
    std::error_code unknown;
    const bool exchange = options_.directory && fs::exists(fs::symlink_status(target_, unknown));
    if (!move_into_place(temporary_, target_, exchange, options_.overwrite)) fail();
    journal_ = journal;
  }
  // A drop box may be written but not opened.
  if (options_.sync && access(folder_of(target_).c_str(), R_OK) == 0) {
    sync_path(folder_of(target_), target_);
  }
  remove_obsolete(journal, target_);
  const std::scoped_lock guard(staged_mutex);
  journal_.clear();
}

fs::path StagedPath::make_scratch() const {
  fs::path scratch = scratch_for(temporary_);
  if (mkdir(scratch.c_str(), 0777) != 0) fail();
  return scratch;
}

void StagedPath::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw OutputError("cannot write {}: {}", target_.string(), cause);
}

void StagedPath::remove_files() const noexcept {
  remove_obsolete(journal_, target_);
  remove_temporary(temporary_);
  std::error_code ignored;
  if (!std::exchange(unlocked_, true)) fs::remove(lock_path_, ignored);
}

std::unique_lock<std::mutex> StagedPath::delay_abandoning() {
  return std::unique_lock(staged_mutex);
}

void StagedPath::abandon_all() noexcept {
  staged_mutex.lock();
  for (const StagedPath* staged : staged_paths) staged->remove_files();
}

void StagedPath::abandon_job(const log::Listener* job) noexcept {
  const std::scoped_lock guard(staged_mutex);
  for (const StagedPath* staged : staged_paths) {
    if (staged->job_ == job) staged->remove_files();
  }
}

}  // namespace gpuproc
