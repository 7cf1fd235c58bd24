#pragma once

#include <filesystem>

#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Opens a file to read. Throws an InputError that says what the file is, if it is not HDF5.
[[nodiscard]] Id open_file(const std::filesystem::path& path);

/// One of the library's causes, with what it means and what to do about it where that is known.
[[nodiscard]] std::string explain(const std::string& cause);

/// The file that holds `object`, which a link may have led to.
[[nodiscard]] std::filesystem::path file_name_of(hid_t object);
/// The library's own descriptor of that file.
[[nodiscard]] int descriptor_of(hid_t object);

/// Where a file that another one names may be: under the folders in the environment variable
/// `prefixes`, which HDF5 reads too, and then under `folders`. Empty if it is nowhere.
[[nodiscard]] std::filesystem::path find_file(std::filesystem::path name, const char* prefixes,
                                              const std::filesystem::path& origin,
                                              const std::vector<std::filesystem::path>& folders);

}  // namespace gpuproc::hdf5
