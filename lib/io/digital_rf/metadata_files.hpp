#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/thread_pool.hpp"
#include "io/digital_rf/clock.hpp"
#include "io/hdf5/library.hpp"

/// Digital Metadata is a tree of files DATE/NAME@SECOND.h5. Each has a group for each record, which
/// is named by its sample and holds a dataset for each field.
namespace gpuproc::digital_rf {

/// The entries of `folder`, the latest first; none if it is missing.
[[nodiscard]] std::vector<std::filesystem::path> latest_first(const std::filesystem::path& folder);

/// The second at which a file begins; nothing for other files, and for unfinished ones.
[[nodiscard]] std::optional<Index> second_of(const std::filesystem::path& file);

constexpr const char* kProperties = "dmd_properties.h5";

/// The file with the properties of a folder of records; empty if it has none.
[[nodiscard]] std::filesystem::path properties_in(const std::filesystem::path& folder);

/// The clock by which the records in `folder` are named. Throws InputError.
[[nodiscard]] Clock clock_of(const std::filesystem::path& folder, ThreadPool& pool);

/// The sample of `to` that is nearest to one of `from`.
[[nodiscard]] Index converted(Index sample, const Clock& from, const Clock& to);

/// Use these three inside hdf5::guarded().
[[nodiscard]] hdf5::Id open_records(const std::filesystem::path& path);
[[nodiscard]] std::vector<std::string> names_in(hid_t group);
[[nodiscard]] std::vector<Index> records_latest_first(hid_t file);

}  // namespace gpuproc::digital_rf
