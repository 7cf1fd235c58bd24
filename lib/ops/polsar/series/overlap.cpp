#include "ops/polsar/series/overlap.hpp"

#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "core/error.hpp"
#include "core/log.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/read/read_context.hpp"
#include "io/read/slice.hpp"
#include "ops/polsar/inputs/tiles.hpp"

namespace gpuproc::polsar {
namespace {

/// The pixels of `grid` that `scene` covers, if they are its own.
std::optional<Tile> place_on(const Georeference& grid, const Scene& scene) {
  if (!scene.georeference) return std::nullopt;
  const std::array<double, 6>& t = grid.transform;
  const double x = scene.georeference->transform[0] - t[0];
  const double y = scene.georeference->transform[3] - t[3];
  const double determinant = t[1] * t[5] - t[2] * t[4];
  const double row = (t[1] * y - t[4] * x) / determinant;
  const double column = (t[5] * x - t[2] * y) / determinant;
  if (std::isnan(row + column) || std::hypot(row, column) > 1e12) return std::nullopt;
  const Extent corner{std::llround(row), std::llround(column)};
  const Extent size = scene.shape();
  if (!grid.of_blocks(corner, {1, 1}).has_pixels_of(*scene.georeference, size) ||
      !is_same_crs(grid.crs, scene.georeference->crs)) {
    return std::nullopt;
  }
  return Tile{{corner.rows, corner.rows + size.rows},
              {corner.columns, corner.columns + size.columns}};
}

SourcePtr sliced(const SourcePtr& array, const std::string& slice) {
  return array ? Slice(slice, array->name(), array->shape(), "").of(array) : nullptr;
}

/// Only scenes in radar geometry have valid ranges, so these have none.
void crop(Scene& scene, Tile part) {
  const std::string rows = fmt::format("{}:{}", part.rows.begin, part.rows.end);
  const std::string columns = fmt::format("{}:{}", part.columns.begin, part.columns.end);
  const std::string both = fmt::format("[{},{}]", rows, columns);
  for (Polarisation& channel : scene.channels) channel.source = sliced(channel.source, both);
  if (scene.matrices) {
    StoredMatrices& matrices = *scene.matrices;
    for (SourcePtr& array : matrices.arrays) array = sliced(array, both);
    matrices.complex_channel = sliced(matrices.complex_channel, both);
    if (const auto open = matrices.open_pixel_looks)
      matrices.open_pixel_looks = [open, both] { return sliced(open(), both); };
  }
  for (std::optional<ValidityMask>* mask : {&scene.mask, &scene.mask_for_averages}) {
    if (*mask) (*mask)->source = sliced((*mask)->source, both);
  }
  scene.rows.values = sliced(scene.rows.values, "[" + rows + "]");
  scene.columns.values = sliced(scene.columns.values, "[" + columns + "]");
  if (const PowerFactors whole = scene.calibration) {
    scene.calibration = [whole, part](Range down, Range across, float* factors) {
      whole(shifted(down, part.rows.begin), shifted(across, part.columns.begin), factors);
    };
  }
  if (scene.georeference) {
    scene.georeference =
        scene.georeference->of_blocks({part.rows.begin, part.columns.begin}, {1, 1});
  }
}

}  // namespace

void crop_to_overlap(std::span<Scene> scenes, std::span<const std::string> names) {
  const std::optional<Georeference> grid = scenes.front().georeference;
  if (!grid) return;
  std::vector<Tile> places;
  Tile overlap = part_of(scenes.front());
  for (const Scene& scene : scenes) {
    const std::optional<Tile> place = place_on(*grid, scene);
    if (!place) return;
    overlap = {intersect(overlap.rows, place->rows), intersect(overlap.columns, place->columns)};
    if (overlap.rows.empty() || overlap.columns.empty()) {
      throw InputError(
          "the dates must overlap on one grid, but {} has no pixel that those from {} up to it "
          "share",
          names[places.size()], names.front());
    }
    places.push_back(*place);
  }
  bool is_cropped = false;
  for (std::size_t i = 0; i < scenes.size(); ++i) {
    if (places[i].pixels() == overlap.pixels()) continue;
    crop(scenes[i], {shifted(overlap.rows, -places[i].rows.begin),
                     shifted(overlap.columns, -places[i].columns.begin)});
    is_cropped = true;
  }
  if (!is_cropped) return;
  AxisOrigins& origins = scenes.front().context->axis_origins;
  origins["row"].first = overlap.rows.begin;
  origins["column"].first = overlap.columns.begin;
  log::info("the dates cover different ground, and are joined on their overlap of {} x {} pixels",
            overlap.rows.size(), overlap.columns.size());
}

}  // namespace gpuproc::polsar
