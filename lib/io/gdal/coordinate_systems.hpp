#pragma once

#include <filesystem>

#include "io/map/georeference.hpp"

/// What GDAL knows about coordinate systems. Each is WKT, or "EPSG:4326". GDAL is loaded only where
/// the text alone does not give the answer.
namespace gpuproc {

/// Without GDAL, it warns and returns `crs` as it is. Throws InputError for an unknown code.
[[nodiscard]] std::string as_wkt(const std::string& crs);

/// What a file's `text` names, as WKT, a code or a PROJ string. Empty if it is none of those.
[[nodiscard]] std::string crs_of_text(const std::string& text);

/// The figure of the Earth; by default that of WGS 84.
struct Datum {
  std::string name;
  double semi_major_axis = 6378137;
  double inverse_flattening = 298.257223563;  ///< 0 for a sphere.
  double prime_meridian = 0;
};

/// The WKT of a PROJ string that names no datum. Throws InputError.
[[nodiscard]] std::string crs_of_proj(const std::string& projection, const Datum& datum);

/// What to give GDAL for a GeoTIFF to hold `crs` in its own keys. Throws UsageError if none can.
[[nodiscard]] std::string crs_for_geotiff(const std::string& crs);

[[nodiscard]] bool is_same_crs(const std::string& one, const std::string& other);

/// The unit of a coordinate system, spelled as in Georeference::units.
[[nodiscard]] std::string units_of_crs(const std::string& crs);

/// The lines of an ENVI header that hold `georeference`. Without GDAL, it warns and returns none.
/// Throws UsageError if they would put an image of `size` in another place.
[[nodiscard]] std::string envi_map_fields(const Georeference& georeference, Extent size);

/// Reads the georeference of an ENVI image. Without GDAL, it warns and returns nothing.
[[nodiscard]] std::optional<Georeference> envi_georeference(const std::filesystem::path& image);

}  // namespace gpuproc
