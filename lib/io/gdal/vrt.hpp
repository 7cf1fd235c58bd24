#pragma once

#include <filesystem>
#include <vector>

#include "io/read/file_set.hpp"

namespace gpuproc::gdal {

struct VrtFacts {
  std::filesystem::path first_raster;  ///< The first source that is a GeoTIFF or ENVI file.
  /// For each band, the file of one band that is its only source; empty for any other band.
  std::vector<std::filesystem::path> band_files;
  bool is_warped = false;  ///< So is any VRT among its sources.
};

/// Reads a VRT before GDAL does, and adds every file that it leads to to `files`. Throws InputError
/// unless all its sources are whole local files in formats that we read, and it runs no code.
[[nodiscard]] VrtFacts inspect_vrt(const std::filesystem::path& path, FileSet& files);

}  // namespace gpuproc::gdal
