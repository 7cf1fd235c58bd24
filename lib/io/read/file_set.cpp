#include "io/read/file_set.hpp"

#include <sys/stat.h>

#include "core/error.hpp"

namespace gpuproc {
namespace fs = std::filesystem;

bool is_or_holds(const fs::path& path, const fs::path& file) {
  std::error_code missing;
  if (fs::equivalent(path, file, missing)) return true;
  if (!fs::is_directory(path, missing)) return false;
  for (fs::path above = fs::canonical(file, missing); above.has_relative_path();) {
    above = above.parent_path();
    if (fs::equivalent(path, above, missing)) return true;
  }
  return false;
}

std::optional<FileSet::State> FileSet::state_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // Only compared for equality, so the seconds may wrap.
  const Index modified = status.st_mtim.tv_sec % kGiB * kGiB + status.st_mtim.tv_nsec;
  return State{{status.st_dev, status.st_ino}, status.st_size, modified};
}

void FileSet::add(const fs::path& path) {
  const std::optional<State> state = state_of(path);
  const std::scoped_lock lock(mutex_);
  if (state) files_.emplace(path, *state);
}

std::vector<fs::path> FileSet::paths() const {
  const std::scoped_lock lock(mutex_);
  std::vector<fs::path> paths;
  paths.reserve(files_.size());
  for (const auto& file : files_) paths.push_back(file.first);
  return paths;
}

bool FileSet::includes(const fs::path& path) const {
  std::error_code missing;
  if (!fs::exists(path, missing)) return false;
  const std::optional<State> state = state_of(path);
  const std::scoped_lock lock(mutex_);
  return std::any_of(files_.begin(), files_.end(), [&](const auto& file) {
    return state ? state->device_and_inode == file.second.device_and_inode
                 : is_or_holds(path, file.first);
  });
}

void FileSet::verify_unchanged() const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [path, before] : files_) {
    const std::optional<State> now = state_of(path);
    if (!now || now->device_and_inode != before.device_and_inode) continue;
    if (now->size < before.size) {
      throw InputError("{} was truncated while it was read", path.string());
    }
    if (now->size != before.size || now->modified != before.modified) {
      throw InputError("{} changed while it was read; run again when its writer has finished",
                       path.string());
    }
  }
}

}  // namespace gpuproc
