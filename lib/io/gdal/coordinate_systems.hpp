#pragma once

#include <filesystem>

#include "io/map/georeference.hpp"

/// What GDAL knows about coordinate systems. Each is WKT, or "EPSG:4326". GDAL is loaded only where
/// the text alone does not give the answer.
namespace gpuproc {

/// Without GDAL, it warns and returns `crs` as it is. Throws InputError for an unknown code.
[[nodiscard]] std::string as_wkt(const std::string& crs);

[[nodiscard]] bool is_same_crs(const std::string& one, const std::string& other);

/// As Georeference::units.
[[nodiscard]] std::string units_of_crs(const std::string& crs);

/// The lines of an ENVI header that hold `georeference`. Without GDAL, it warns and returns none.
[[nodiscard]] std::string envi_map_fields(const Georeference& georeference);

/// That of an ENVI image. Without GDAL, it warns and returns nothing.
[[nodiscard]] std::optional<Georeference> envi_georeference(const std::filesystem::path& image);

}  // namespace gpuproc
