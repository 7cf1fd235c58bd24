#include "io/map/georeference.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/map/cf_mapping.hpp"

namespace gpuproc {
namespace {

std::array<double, 2> corner(const std::array<double, 6>& t, Extent pixel) {
  const auto row = static_cast<double>(pixel.rows);
  const auto column = static_cast<double>(pixel.columns);
  return {t[0] + column * t[1] + row * t[2], t[3] + column * t[4] + row * t[5]};
}

std::string in_words(const std::optional<Georeference>& grid) {
  if (!grid) return "has no georeference";
  const std::array<double, 6>& t = grid->transform;
  return fmt::format("has its corner at ({}, {}) and pixels of {} x {}", t[0], t[3], t[1], t[5]);
}

}  // namespace

Georeference Georeference::of_blocks(Extent first, Extent looks) const {
  const auto [x, y] = corner(transform, first);
  const auto rows = static_cast<double>(looks.rows);
  const auto columns = static_cast<double>(looks.columns);
  const std::array<double, 6>& t = transform;
  return {{x, t[1] * columns, t[2] * rows, y, t[4] * columns, t[5] * rows}, crs, units};
}

bool Georeference::has_pixels_of(const Georeference& other, Extent size) const {
  const double pixel =
      std::min(std::hypot(transform[1], transform[4]), std::hypot(transform[2], transform[5]));
  const std::array corners{Extent{0, 0}, Extent{0, size.columns}, Extent{size.rows, 0}, size};
  return std::ranges::all_of(corners, [&](Extent at) {
    const auto [x, y] = corner(transform, at);
    const auto [other_x, other_y] = corner(other.transform, at);
    return std::hypot(x - other_x, y - other_y) <= pixel / 100;
  });
}

Axis Georeference::axis(const std::string& name, Index size) const {
  const bool x = name == "column";
  Axis made{.name = name,
            .size = size,
            .value = [edge = transform[x ? 0 : 3], step = transform[x ? 1 : 5]](Index i) {
              return edge + (static_cast<double>(i) + 0.5) * step;
            }};
  if (units == "degrees" && crs.find("DERIVINGCONVERSION") != std::string::npos) {
    made.attributes = {{"standard_name", x ? "grid_longitude" : "grid_latitude"},
                       {"long_name", x ? "rotated longitude" : "rotated latitude"},
                       {"units", "degrees"}};
  } else if (units == "degrees") {
    made.attributes = {{"standard_name", x ? "longitude" : "latitude"},
                       {"long_name", x ? "longitude" : "latitude"},
                       {"units", x ? "degrees_east" : "degrees_north"}};
  } else {
    made.attributes = {{"standard_name", x ? "projection_x_coordinate" : "projection_y_coordinate"},
                       {"long_name", x ? "easting" : "northing"}};
    if (!units.empty()) made.attributes["units"] = units;
  }
  made.attributes["axis"] = x ? "X" : "Y";
  return made;
}

Attributes Georeference::attributes() const {
  const std::array<double, 6>& t = transform;
  Attributes all{
      {"geotransform", fmt::format("{} {} {} {} {} {}", t[0], t[1], t[2], t[3], t[4], t[5])}};
  if (!crs.empty()) all["crs_wkt"] = crs;
  if (!units.empty()) all["map_units"] = units;
  return all;
}

Attributes Georeference::mapping_attributes() const {
  Attributes all = cf_parameters_of(crs);
  all["GeoTransform"] = attributes().at("geotransform");
  if (!crs.empty()) all.insert({{"crs_wkt", crs}, {"spatial_ref", crs}});
  return all;
}

std::optional<Georeference> Georeference::in(const Attributes& attributes) {
  const auto transform = parse_transform(text_in(attributes, "geotransform").value_or(""));
  if (!transform) return std::nullopt;
  return Georeference{*transform, text_in(attributes, "crs_wkt").value_or(""),
                      text_in(attributes, "map_units").value_or("")};
}

std::optional<std::array<double, 6>> parse_transform(const std::string& text) {
  std::vector<std::string> words = split(join(split(text, ','), " "), ' ');
  std::erase(words, "");
  std::array<double, 6> numbers{};
  if (words.size() != numbers.size()) return std::nullopt;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<double> number = parse_real(words[i]);
    if (!number) return std::nullopt;
    numbers[i] = *number;
  }
  return numbers;
}

std::optional<std::array<double, 6>> parse_java_transform(const std::string& text) {
  const std::optional<std::array<double, 6>> java = parse_transform(text);
  if (!java) return std::nullopt;
  const auto [x_by_column, y_by_column, x_by_row, y_by_row, x, y] = *java;
  return {{x, x_by_column, x_by_row, y, y_by_column, y_by_row}};
}

void place_on_map(Layout& layout, const Georeference& georeference) {
  Georeference complete = georeference;
  complete.crs = as_wkt(georeference.crs);
  layout.attributes.merge(complete.attributes());
  for (Axis& axis : layout.axes) {
    if (axis.name != "row" && axis.name != "column") continue;
    if (complete.is_upright()) {
      axis = complete.axis(axis.name, axis.size);
    } else if (axis.value) {
      axis.attributes[kFirstOnMap] = axis.value(0);
      axis.attributes[kStepOnMap] = axis.size > 1 ? axis.value(1) - axis.value(0) : 1;
    }
  }
  for (Dataset& dataset : layout.datasets) {
    // xarray keeps the coordinate system with an image only if it is listed as a coordinate.
    dataset.attributes.insert({{"grid_mapping", kGridMapping}, {"coordinates", kGridMapping}});
  }
}

void require_same_grid(const std::string& name, const std::optional<Georeference>& grid,
                       const std::string& other_name, const std::optional<Georeference>& other,
                       Extent size) {
  if (!grid && !other) return;
  if (!grid || !other || !grid->has_pixels_of(*other, size)) {
    throw InputError("the images must be on one grid, but {} {}, and {} {}; warp them to one first",
                     name, in_words(grid), other_name, in_words(other));
  }
  if (!is_same_crs(grid->crs, other->crs)) {
    throw InputError(
        "the images must be on one grid, but {} and {} have different coordinate systems; warp "
        "them to one first",
        name, other_name);
  }
}

}  // namespace gpuproc
