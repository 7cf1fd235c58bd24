#include "io/map/cf_grid.hpp"

#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

std::string beside(const std::string& dataset, const std::string& name) {
  return name.starts_with('/') ? name : dataset.substr(0, dataset.rfind('/') + 1) + name;
}

/// One dimension's coordinates.
struct Coordinates {
  std::string path;
  Attributes attributes;

  [[nodiscard]] std::string text(const char* key) const {
    return text_in(attributes, key).value_or("");
  }
  [[nodiscard]] std::string name() const { return lower_case(path.substr(path.rfind('/') + 1)); }
  [[nodiscard]] bool is_angle() const {
    return text("units").starts_with("degree") || name().starts_with("lat") ||
           name().starts_with("lon");
  }
  [[nodiscard]] bool is_projected() const {
    return text("standard_name").starts_with("projection_");
  }
  [[nodiscard]] bool is_x() const {
    return text("axis") == "X" || text("standard_name") == "projection_x_coordinate" ||
           text("units") == "degrees_east" || name() == "x" || name().starts_with("lon");
  }
};

bool holds_coordinates(const Container& file, const std::string& path, Index size) {
  const std::optional<DatasetInfo> entry = path.empty() ? std::nullopt : file.entry(path);
  return entry && entry->shape == Shape{size} && entry->encoding &&
         !entry->encoding->is_complex() &&
         !text_in(file.attributes(path), "NAME").value_or("").starts_with("This is a netCDF dim");
}

/// The image's own dimension scales, or else vectors beside it that have the usual names.
ImageGrid find_axes(const Container& file, const std::string& image, const Shape& shape) {
  std::vector<std::pair<std::string, std::string>> pairs{{"yCoordinates", "xCoordinates"},
                                                         {"y", "x"},
                                                         {"lat", "lon"},
                                                         {"latitude", "longitude"},
                                                         {"row", "column"}};
  if (const std::vector<std::string> own = file.axes_of(image);
      own.size() >= 2 && !own[0].empty() && !own[1].empty()) {
    pairs = {{own[0], own[1]}};
  }
  for (const auto& [rows, columns] : pairs) {
    ImageGrid grid{beside(image, rows), beside(image, columns)};
    if (holds_coordinates(file, grid.rows, shape[0]) &&
        holds_coordinates(file, grid.columns, shape[1])) {
      return grid;
    }
  }
  return {};
}

/// What the image's `grid_mapping` says. Its transform is all zeros if it gives none.
Georeference read_mapping(const Container& file, const std::string& image) {
  const std::string named = text_in(file.attributes(image), "grid_mapping").value_or("");
  for (const std::string& name :
       std::vector<std::string>{named, kGridMapping, "crs", "projection"}) {
    const std::string path = beside(image, name);
    const std::optional<DatasetInfo> entry = name.empty() ? std::nullopt : file.entry(path);
    if (!entry || element_count(entry->shape) != 1) continue;
    const Attributes said = file.attributes(path);
    Georeference mapping;
    for (const char* key : {"wkt", "spatial_ref", "crs_wkt"}) {
      mapping.crs = text_in(said, key).value_or(mapping.crs);
    }
    double code = number_in(said, "epsg_code").value_or(0);
    if (code == 0 && name == "projection" && entry->encoding &&
        is_integer(entry->encoding->scalar)) {
      code = read_real_vector(*file.open(path, {}), 1).front();
    }
    if (mapping.crs.empty() && code > 0) mapping.crs = fmt::format("EPSG:{:.0f}", code);
    if (const auto given = parse_transform(text_in(said, "GeoTransform").value_or(""))) {
      mapping.transform = *given;
    }
    return mapping;
  }
  return {};
}

struct Spacing {
  double edge;  ///< Half a step before the first centre.
  double step;
};

/// Nothing unless the coordinates are even. `lone_step` serves a dimension of one pixel.
std::optional<Spacing> spacing_of(const Container& file, const std::string& path,
                                  double lone_step) {
  const SourcePtr source = file.open(path, {});
  const std::vector<double> centres = read_all<double>(*source);
  const auto last = static_cast<double>(centres.size() - 1);
  const double step = last > 0 ? (centres.back() - centres.front()) / last : lone_step;
  const double size = std::max(std::abs(centres.front()), std::abs(centres.back()));
  const double rounding = source->encoding().scalar == Scalar::float32 ? size * 0x1p-23 : 0;
  if (!std::isnormal(step)) return std::nullopt;
  for (std::size_t i = 0; i < centres.size(); ++i) {
    const double off = centres[i] - (centres.front() + static_cast<double>(i) * step);
    if (!(std::abs(off) <= std::abs(step) / 100 + rounding)) return std::nullopt;
  }
  return Spacing{centres.front() - step / 2, step};
}

std::string units_of(const Coordinates& x, const std::string& crs) {
  const std::string units = x.text("units");
  if (x.is_angle() || (units.empty() && crs.starts_with("GEOG"))) return "degrees";
  return units.starts_with("met") ? "m" : units;
}

}  // namespace

ImageGrid grid_of(const Container& file, const std::string& image) {
  const std::optional<DatasetInfo> entry = file.entry(image);
  if (!entry || entry->shape.size() < 2) return {};
  if (const auto own = Georeference::in(file.attributes(image))) return {.georeference = own};
  ImageGrid grid = find_axes(file, image, entry->shape);
  Georeference found = read_mapping(file, image);
  const Georeference stated = found;
  const bool has_transform = stated.transform != std::array<double, 6>{};
  if (has_transform && (grid.rows.empty() || !stated.is_upright())) return {.georeference = stated};

  const auto lose = [&](const char* cause) {
    log::warning("{}:{} {}, so the output has no georeference", file.path().string(), image, cause);
    return grid;
  };
  if (grid.rows.empty()) {
    return found.crs.empty() ? grid : lose("has a coordinate system but no coordinates");
  }
  const Coordinates rows{grid.rows, file.attributes(grid.rows)};
  const Coordinates columns{grid.columns, file.attributes(grid.columns)};
  const bool geographic = rows.is_angle() && columns.is_angle();
  if (found.crs.empty() && !geographic && !columns.is_projected()) return grid;
  if (found.crs.empty() && geographic) found.crs = "EPSG:4326";

  const auto down = spacing_of(file, grid.rows, stated.transform[5]);
  const auto across = spacing_of(file, grid.columns, stated.transform[1]);
  if (!down || !across) return lose("has map coordinates that are not evenly spaced");
  found.units = units_of(columns, found.crs);
  found.transform = {across->edge, across->step, 0, down->edge, 0, down->step};
  if (rows.is_x()) found.transform = {down->edge, 0, down->step, across->edge, across->step, 0};
  // The stated transform has all its digits, but xarray leaves it stale when it crops.
  if (has_transform && found.has_pixels_of(stated, {entry->shape[0], entry->shape[1]})) {
    found.transform = stated.transform;
  }
  grid.georeference = found;
  return grid;
}

}  // namespace gpuproc
