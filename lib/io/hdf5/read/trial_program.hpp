#pragma once

#include <filesystem>

namespace gpuproc::hdf5 {

/// False if the file's metadata crashes or hangs HDF5 in Host::program, which stays running for
/// the next file.
[[nodiscard]] bool survives_in_program(const std::filesystem::path& path);

}  // namespace gpuproc::hdf5
