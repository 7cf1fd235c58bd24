#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "io/hdf5/library.hpp"

/// Digital Metadata is a tree of files DATE/NAME@SECOND.h5. Each has a group for each record, which
/// is named by its sample and holds a dataset for each field.
namespace gpuproc::digital_rf {

/// The entries of `folder`, the latest first; none if it is missing.
[[nodiscard]] std::vector<std::filesystem::path> latest_first(const std::filesystem::path& folder);

/// The second at which a file begins; nothing for other files, and for unfinished ones.
[[nodiscard]] std::optional<Index> second_of(const std::filesystem::path& file);

/// The names in a group. Use these two inside hdf5::guarded().
[[nodiscard]] std::vector<std::string> names_in(hid_t group);
[[nodiscard]] std::vector<Index> records_latest_first(hid_t file);

}  // namespace gpuproc::digital_rf
