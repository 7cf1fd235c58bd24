#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/index.hpp"

namespace gpuproc {

/// True if `path` is `file` under any name, or a directory above it.
[[nodiscard]] bool is_or_holds(const std::filesystem::path& path,
                               const std::filesystem::path& file);

using FileVisitor = std::function<void(const std::filesystem::path&)>;
/// Visits files that are too many to list, the same ones in the same order each time.
using FileSeries = std::function<void(const FileVisitor&)>;

/// Files that are being read, each as it was when first added. Thread-safe.
class FileSet {
 public:
  /// Passes over a file that does not exist: opening it gives the better message.
  void add(const std::filesystem::path& path);

  /// Keeps eight bytes for each file. Any of them may vanish, as they do from a ring buffer.
  void add_series(FileSeries series);

  /// The paths of the files, except for those of any series.
  [[nodiscard]] std::vector<std::filesystem::path> paths() const;
  void for_each_in_series(const FileVisitor& visit) const;

  /// Whether is_or_holds() is true for any of the files.
  [[nodiscard]] bool includes(const std::filesystem::path& path) const;

  /// Throws InputError if one was written to, replaced or removed, as the job may have read some of
  /// the old data and some of the new. A lone file may be replaced or removed, since its reader
  /// holds it open; but not if `by_name`, for a caller that has just opened it again.
  void verify_unchanged(bool by_name = false) const;

 private:
  struct State {
    std::pair<std::uint64_t, std::uint64_t> device_and_inode;
    Index size;
    Index modified;  // Nanoseconds.
  };
  struct Series {
    FileSeries files;
    std::vector<std::size_t> digests;  // 0 for a missing file.
  };
  static std::size_t digest_of(const std::filesystem::path& path);
  static std::optional<State> state_of(const std::filesystem::path& path);

  mutable std::mutex mutex_;
  std::map<std::filesystem::path, State> files_;
  std::vector<Series> series_;
  bool opened_another_ = false;  // A name led to one file at first, and to another later.
};

}  // namespace gpuproc
