#include "io/publish/folder_listing.hpp"

#include <dirent.h>

#include <algorithm>
#include <memory>

namespace gpuproc {

FolderListing::FolderListing(const std::filesystem::path& folder) {
  // Every job lists its folder, and this is several times faster than std::filesystem.
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> entries(opendir((folder / ".").c_str()), close);
  if (!entries) return;
  while (const dirent* entry = readdir(entries.get())) {
    const std::string_view name = entry->d_name;
    if (name.ends_with(".lock") || name.find("-of-") != std::string_view::npos)
      names_.emplace_back(name);
  }
  std::ranges::sort(names_);
}

std::span<const std::string> FolderListing::starting_with(const std::string& prefix) const {
  const auto first = std::ranges::lower_bound(names_, prefix);
  const auto matches = [&prefix](const std::string& name) { return name.starts_with(prefix); };
  return {first, std::find_if_not(first, names_.end(), matches)};
}

}  // namespace gpuproc
