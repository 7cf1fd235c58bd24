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
  if (!state) return;
  const State& first = files_.emplace(path, *state).first->second;
  if (first.device_and_inode != state->device_and_inode) opened_another_ = true;
}

std::size_t FileSet::digest_of(const fs::path& path) {
  const std::optional<State> state = state_of(path);
  if (!state) return 0;
  return std::hash<std::string>()(
      fmt::format("{} {} {}", state->device_and_inode.second, state->size, state->modified));
}

void FileSet::add_series(FileSeries series) {
  std::vector<std::size_t> digests;
  series([&digests](const fs::path& path) { digests.push_back(digest_of(path)); });
  const std::scoped_lock lock(mutex_);
  series_.push_back({std::move(series), std::move(digests)});
}

void FileSet::for_each_in_series(const FileVisitor& visit) const {
  const std::scoped_lock lock(mutex_);
  for (const Series& series : series_) series.files(visit);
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

void FileSet::verify_unchanged(bool by_name) const {
  const auto refuse = [](const fs::path& path, const char* change) {
    throw InputError("{} {} while it was read; run again when its writer has finished",
                     path.string(), change);
  };
  const std::scoped_lock lock(mutex_);
  for (const auto& [path, before] : files_) {
    const std::optional<State> now = state_of(path);
    if (!now || now->device_and_inode != before.device_and_inode) {
      if (files_.size() == 1 && !opened_another_ && !by_name) continue;
      refuse(path, now ? "was replaced" : "was removed");
    } else if (now->size < before.size) {
      throw InputError("{} was truncated while it was read", path.string());
    } else if (now->size != before.size || now->modified != before.modified) {
      refuse(path, "changed");
    }
  }
  for (const Series& series : series_) {
    series.files([&, before = series.digests.begin()](const fs::path& path) mutable {
      const std::size_t now = digest_of(path);
      if (now != *before++ && now != 0) refuse(path, "changed");
    });
  }
}

}  // namespace gpuproc
