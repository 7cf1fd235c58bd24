#pragma once

#include <filesystem>
#include <vector>

namespace gpuproc {

/// The process that the library runs in. A front end sets this before its first job.
struct Host {
  /// It is the gpuproc program. In any other, the settings of OpenBLAS and GDAL are not ours.
  bool is_ours = false;
  /// Where to look for a library that the loader does not find.
  std::vector<std::filesystem::path> library_folders;
  /// The gpuproc program. It tries HDF5 files as a child, since some damage crashes or hangs HDF5.
  std::filesystem::path program;
  /// Every HDF5 file is tried first, and not only those that a job can do without.
  bool tries_every_file = false;
};

[[nodiscard]] Host& host();

}  // namespace gpuproc
