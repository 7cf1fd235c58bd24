#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/layout.hpp"

namespace gpuproc {

/// The scalar of an output that holds its coordinate system, as CF's `grid_mapping`.
constexpr const char* kGridMapping = "spatial_ref";

/// Attributes of the axes of a rotated image: the coordinate of its first pixel, and the step to
/// the next. A reader tells by them whether the image was cropped since its transform was written.
constexpr const char* kFirstOnMap = "first_in_geotransform";
constexpr const char* kStepOnMap = "step_in_geotransform";

/// Where an image lies on a map.
struct Georeference {
  /// The transform in GDAL's order: a pixel's outer corner is at x = t[0] + column t[1] + row t[2],
  /// and y = t[3] + column t[4] + row t[5].
  std::array<double, 6> transform{};
  std::string crs;    ///< WKT, or "EPSG:4326". Empty if the input does not say.
  std::string units;  ///< The unit of x and y: "m", "degrees" and so on. Empty if unknown.

  /// The georeference of an image whose pixels are blocks of `looks` pixels of this one, with the
  /// first block starting at `first`.
  [[nodiscard]] Georeference of_blocks(Extent first, Extent looks) const;
  /// Rows run along x and columns along y, so that each has one coordinate.
  [[nodiscard]] bool is_upright() const { return transform[2] == 0 && transform[4] == 0; }
  /// True if every pixel of an image of `size` lies within a hundredth of a pixel of the other's.
  [[nodiscard]] bool has_pixels_of(const Georeference& other, Extent size) const;
  /// The centres of the pixels of an upright image, as the axis "row" or "column".
  [[nodiscard]] Axis axis(const std::string& name, Index size) const;

  /// `geotransform`, `crs_wkt` and `map_units`. In that form a georeference passes through layouts,
  /// parts and containers.
  [[nodiscard]] Attributes attributes() const;
  /// The attributes of the variable kGridMapping: CF's, and the two that GDAL and rioxarray write
  /// themselves.
  [[nodiscard]] Attributes mapping_attributes() const;
  [[nodiscard]] static std::optional<Georeference> in(const Attributes& attributes);
};

/// Six finite numbers between spaces or commas.
[[nodiscard]] std::optional<std::array<double, 6>> parse_transform(const std::string& text);
/// As parse_transform(), for numbers in the order of Java's AffineTransform, as SNAP writes them.
[[nodiscard]] std::optional<std::array<double, 6>> parse_java_transform(const std::string& text);

/// Puts the images of `layout`, whose first axes are `row` and `column`, on the map.
void place_on_map(Layout& layout, const Georeference& georeference);

/// Throws InputError unless two images of `size` cover the same ground with the same pixels.
void require_same_grid(const std::string& name, const std::optional<Georeference>& grid,
                       const std::string& other_name, const std::optional<Georeference>& other,
                       Extent size);

}  // namespace gpuproc
