#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/index.hpp"

namespace gpuproc {

/// True if `path` is `file` under any name, or a directory above it.
[[nodiscard]] bool is_or_holds(const std::filesystem::path& path,
                               const std::filesystem::path& file);

/// Files that are being read, each as it was when first added. Thread-safe.
class FileSet {
 public:
  /// Passes over a file that does not exist: opening it gives the better message.
  void add(const std::filesystem::path& path);

  [[nodiscard]] std::vector<std::filesystem::path> paths() const;

  /// As is_or_holds(), for any of the files.
  [[nodiscard]] bool includes(const std::filesystem::path& path) const;

  /// Throws InputError if one was written to. One that was only renamed, replaced or deleted
  /// passes, since whoever has it open still reads the old contents.
  void verify_unchanged() const;

 private:
  struct State {
    std::pair<std::uint64_t, std::uint64_t> device_and_inode;
    Index size;
    Index modified;  // Nanoseconds.
  };
  static std::optional<State> state_of(const std::filesystem::path& path);

  mutable std::mutex mutex_;
  std::map<std::filesystem::path, State> files_;
};

}  // namespace gpuproc
