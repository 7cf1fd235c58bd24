#pragma once

#include <filesystem>
#include <vector>

/// Which files are rasters, and which belong together. This goes by names and first bytes, and
/// does not load GDAL.
namespace gpuproc {

[[nodiscard]] bool is_tiff(const std::filesystem::path& path);
[[nodiscard]] bool is_vrt(const std::filesystem::path& path);
/// A GeoTIFF, a VRT, or a file that has an ENVI header.
[[nodiscard]] bool is_image(const std::filesystem::path& path);

/// The files beside a raster that belong to it: its header, world file, mask and so on.
[[nodiscard]] std::vector<std::filesystem::path> sidecars_of(const std::filesystem::path& raster);

/// Throws InputError for a mask or an overview that is no TIFF. GDAL would open it in any format,
/// and some formats lead to servers.
void require_plain_sidecar(const std::filesystem::path& sidecar);

/// The image of an ENVI header; any other path as it is.
[[nodiscard]] std::filesystem::path image_of(const std::filesystem::path& path);

/// The .dim file, given that or its .data folder; empty for anything else.
[[nodiscard]] std::filesystem::path dimap_of(const std::filesystem::path& path);

/// What `path` stands for: one file, those of a directory, or those of "a.tif,b.tif".
[[nodiscard]] std::vector<std::filesystem::path> images_in(const std::filesystem::path& path);

}  // namespace gpuproc
