#pragma once

#include "io/container.hpp"
#include "io/read/file_set.hpp"

/// Rasters as one input: a GeoTIFF, ENVI or VRT file, a directory of the first two, "a.tif,b.tif",
/// or SNAP's .dim.
namespace gpuproc {

/// Judges by names and first bytes, without GDAL.
[[nodiscard]] bool is_raster_set(const std::filesystem::path& path);

/// Visits the images and their sidecars.
void for_each_raster_file(const std::filesystem::path& path, const FileVisitor& visit);

/// A dataset for each band, named by its description or else after its file. Its attributes hold
/// its georeference, its `place` among the bands, and for the only band of a file that `file`'s
/// name. Throws InputError.
[[nodiscard]] ContainerPtr open_raster_set(const std::filesystem::path& path,
                                           const ContextPtr& context);

}  // namespace gpuproc
