#include "io/map/cf_grid.hpp"

#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/map/cf_mapping.hpp"
#include "io/map/dimensions.hpp"
#include "io/map/wkt_facts.hpp"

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
  /// The length of its unit, if that is a length.
  [[nodiscard]] std::optional<double> metres() const {
    const std::string units = lower_case(text("units"));
    if (units == "m" || units.starts_with("met")) return 1;
    if (units == "km" || units.starts_with("kilomet")) return 1000;
    if (units == "ft" || units == "foot" || units == "feet") return 0.3048;
    if (units.starts_with("us") && units.ends_with("t")) return 1200.0 / 3937;
    // pyproj writes other units as "0.3048 metre".
    const std::vector<std::string> words = split(units, ' ');
    return words.size() == 2 && words[1].starts_with('m') ? parse_real(words[0]) : std::nullopt;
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
                                                         {"y_coordinates", "x_coordinates"},
                                                         {"y", "x"},
                                                         {"lat", "lon"},
                                                         {"latitude", "longitude"},
                                                         {"row", "column"}};
  if (const std::vector<std::string> own = file.axes_of(image);
      own.size() >= 2 && !own[0].empty() && !own[1].empty()) {
    // xarray makes up dimensions for a product that has no scales, and its vectors still count.
    if (dimension_of(file, own[0]) != Dimension::unnamed) pairs.clear();
    pairs.insert(pairs.begin(), {own[0], own[1]});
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

/// CF's `grid_mapping` is a name, or a list such as "utm: x y wgs: lat lon".
std::string mapping_named(const std::string& text, const std::string& columns) {
  std::string first;
  std::string current;
  for (const std::string& word : split(text, ' ')) {
    if (word.ends_with(':')) current = word.substr(0, word.size() - 1);
    if (first.empty()) first = current;
    if (!current.empty() && columns.ends_with("/" + word)) return current;
  }
  return first.empty() ? text : first;
}

/// The coordinate system as stackstac, Xee and older versions of xarray name it, in an attribute of
/// the image or of the file.
std::string crs_in_attribute(const Container& file, const std::string& image) {
  for (const std::string& object : {image, std::string("/")}) {
    const Attributes said = file.attributes(object);
    if (const std::optional<double> code = number_in(said, "crs"); code > 0)
      return fmt::format("EPSG:{:.0f}", *code);
    if (std::string crs = crs_of_text(text_in(said, "crs").value_or("")); !crs.empty()) return crs;
  }
  return "";
}

/// What the image's `grid_mapping` says. Its transform is all zeros if it gives none.
Georeference read_mapping(const Container& file, const std::string& image,
                          const Coordinates& columns) {
  const std::string named =
      mapping_named(text_in(file.attributes(image), "grid_mapping").value_or(""), columns.path);
  Georeference mapping;
  for (const std::string& name :
       std::vector<std::string>{named, kGridMapping, "crs", "projection"}) {
    const std::string path = beside(image, name);
    const std::optional<DatasetInfo> entry = name.empty() ? std::nullopt : file.entry(path);
    if (!entry || element_count(entry->shape) != 1) continue;
    const Attributes said = file.attributes(path);
    for (const char* key : {"crs_wkt", "spatial_ref", "wkt"}) {
      if (mapping.crs.empty()) mapping.crs = crs_of_text(text_in(said, key).value_or(""));
    }
    if (mapping.crs.empty()) mapping.crs = crs_of_text(text_in(said, "epsg_code").value_or(""));
    double code = number_in(said, "epsg_code").value_or(0);
    if (code == 0 && name == "projection" && entry->encoding &&
        is_integer(entry->encoding->scalar) && mapping.crs.empty() &&
        !said.contains("grid_mapping_name")) {
      code = read_real_vector(*file.open(path, {}), 1).front();
    }
    if (mapping.crs.empty() && code > 0) mapping.crs = fmt::format("EPSG:{:.0f}", code);
    if (mapping.crs.empty()) {
      mapping.crs = crs_of_cf_parameters(said, columns.metres().value_or(1),
                                         file.path().string() + ":" + path);
    }
    const auto of_snap = parse_java_transform(text_in(said, "i2m").value_or(""));
    mapping.transform = parse_transform(text_in(said, "GeoTransform").value_or(""))
                            .value_or(of_snap.value_or(mapping.transform));
    break;
  }
  if (mapping.crs.empty()) mapping.crs = crs_in_attribute(file, image);
  return mapping;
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

/// Names the units of `found`, whose transform is in those of `x`. If its coordinate system has
/// others, the transform is converted to them.
void settle_units(Georeference& found, const Coordinates& x) {
  const std::optional<double> metres = x.metres();
  if (metres) found.crs = as_wkt(found.crs);
  const WktFacts system(found.crs);
  if (system.unit_metres) {
    const double factor = metres ? *metres / *system.unit_metres : 1;
    // Writers say "ft" for either foot, which differ by 2 in a million.
    for (double& number : found.transform) number *= std::abs(factor - 1) < 1e-5 ? 1 : factor;
    found.units = system.unit_metres == 1 ? "m" : system.unit_name;
  } else if (x.is_angle() || (!metres && (system.is_geographic || found.crs == "EPSG:4326"))) {
    found.units = "degrees";
  } else if (metres == 1 || (metres && !found.crs.empty())) {
    for (double& number : found.transform) number *= *metres;
    found.units = "m";
  } else {
    found.units = x.text("units");
  }
}

/// rioxarray gives each pixel of a rotated grid its own coordinates, `xc` and `yc`.
std::optional<Georeference> by_pixel_coordinates(const Container& file, const std::string& image,
                                                 Extent size, Georeference grid) {
  for (const int axis : {0, 1}) {
    const std::string path = beside(image, axis == 0 ? "xc" : "yc");
    const std::optional<DatasetInfo> entry = file.entry(path);
    if (!entry || entry->shape != Shape{size.rows, size.columns}) return std::nullopt;
    const SourcePtr source = file.open(path, {.partly = true});
    const auto at = [&source](Index row, Index column) {
      double value = 0;
      read_box(*source, {{row, column}, {1, 1}}, &value);
      return value;
    };
    double* t = &grid.transform[axis == 0 ? 0 : 3];
    const double first = at(0, 0);
    const Extent last{size.rows - 1, size.columns - 1};
    if (last.columns > 0) t[1] = (at(0, last.columns) - first) / static_cast<double>(last.columns);
    if (last.rows > 0) t[2] = (at(last.rows, 0) - first) / static_cast<double>(last.rows);
    t[0] = first - (t[1] + t[2]) / 2;
    if (!std::isfinite(t[0])) return std::nullopt;
  }
  return grid;
}

/// Our own outputs number the pixels of a rotated grid, and say how.
std::optional<Georeference> by_pixel_numbers(const Container& file, const ImageGrid& axes,
                                             Georeference grid) {
  std::array<double, 6>& t = grid.transform;
  for (const int axis : {1, 2}) {
    const std::string& path = axis == 1 ? axes.columns : axes.rows;
    const Attributes said = path.empty() ? Attributes() : file.attributes(path);
    const std::optional<double> origin = number_in(said, kFirstOnMap);
    const std::optional<double> step = number_in(said, kStepOnMap);
    const auto now = origin && step ? spacing_of(file, path, *step) : std::nullopt;
    if (!now) return std::nullopt;
    const double stretch = now->step / *step;
    const double shift = (now->edge - *origin) / *step + 0.5;
    for (const int part : {0, 3}) {
      t[part] += shift * t[part + axis];
      t[part + axis] *= stretch;
    }
  }
  return grid;
}

/// A transform that has no even coordinates beside it. xarray leaves it stale when it crops.
Georeference from_transform(const Container& file, const std::string& image, const ImageGrid& axes,
                            Extent size, Georeference stated) {
  settle_units(stated, {});
  std::optional<Georeference> now = by_pixel_coordinates(file, image, size, stated);
  if (!now) now = by_pixel_numbers(file, axes, stated);
  return now && !now->has_pixels_of(stated, size) ? *now : stated;
}

}  // namespace

ImageGrid grid_of(const Container& file, const std::string& image) {
  const std::optional<DatasetInfo> entry = file.entry(image);
  if (!entry || entry->shape.size() < 2) return {};
  if (const auto own = Georeference::in(file.attributes(image))) return {.georeference = own};
  ImageGrid grid = find_axes(file, image, entry->shape);
  const Extent size{entry->shape[0], entry->shape[1]};
  const auto coordinates = [&file](const std::string& path) {
    return Coordinates{path, path.empty() ? Attributes() : file.attributes(path)};
  };
  const Coordinates rows = coordinates(grid.rows);
  const Coordinates columns = coordinates(grid.columns);
  Georeference found = read_mapping(file, image, columns);
  const Georeference stated = found;
  const bool has_transform = stated.transform != std::array<double, 6>{};
  if (has_transform && (grid.rows.empty() || !stated.is_upright()))
    return {.georeference = from_transform(file, image, grid, size, stated)};

  const auto lose = [&](const char* cause) {
    log::warning("{}:{} {}, so the output has no georeference", file.path().string(), image, cause);
    return grid;
  };
  if (grid.rows.empty()) {
    return found.crs.empty() ? grid : lose("has a coordinate system but no coordinates");
  }
  const bool geographic = rows.is_angle() && columns.is_angle();
  if (found.crs.empty() && !geographic && !columns.is_projected()) return grid;
  if (found.crs.empty() && geographic) {
    if (rows.text("standard_name").starts_with("grid_") || rows.name().starts_with("rl"))
      return lose("is on a rotated globe, but has no grid mapping that gives its pole");
    found.crs = "EPSG:4326";
  }

  const auto down = spacing_of(file, grid.rows, stated.transform[5]);
  const auto across = spacing_of(file, grid.columns, stated.transform[1]);
  if (!down || !across) return lose("has map coordinates that are not evenly spaced");
  found.transform = {across->edge, across->step, 0, down->edge, 0, down->step};
  if (dimension_of(file, grid.rows) == Dimension::column)
    found.transform = {down->edge, 0, down->step, across->edge, across->step, 0};
  settle_units(found, columns);
  // The stated transform has all its digits, but xarray leaves it stale when it crops.
  if (has_transform && found.has_pixels_of(stated, size)) {
    found.transform = stated.transform;
  }
  grid.georeference = found;
  return grid;
}

}  // namespace gpuproc
