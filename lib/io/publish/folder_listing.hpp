#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace gpuproc {

/// The names of the part files and lock files in a folder, at one moment. A folder may be large,
/// so the jobs of a batch share one listing.
class FolderListing {
 public:
  /// Empty if the folder cannot be listed.
  explicit FolderListing(const std::filesystem::path& folder);

  [[nodiscard]] std::span<const std::string> starting_with(const std::string& prefix) const;

 private:
  std::vector<std::string> names_;  // Sorted.
};

}  // namespace gpuproc
