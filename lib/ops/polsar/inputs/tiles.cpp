#include "ops/polsar/inputs/tiles.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <set>

#include "core/log.hpp"
#include "io/read/read_context.hpp"
#include "kernels/covariance/kernel.hpp"
#include "ops/polsar/inputs/scene_reader.hpp"

namespace gpuproc::polsar {
namespace {

/// Such a tile lies within one stored chunk of the usual products.
constexpr Extent kTileSize{64, 256};
constexpr Index kMostTiles = 512;
constexpr Index kMostTilesAtOnce = 16;

/// Starts in the middle, and fills the area evenly in steps of irrational shares of its sides.
/// Three tiles in turn share their rows, since a file of strips has to inflate whole rows.
std::vector<Tile> tiles_in_turn(Tile area) {
  const Index height = area.rows.size() <= 2 * kTileSize.rows ? area.rows.size() : kTileSize.rows;
  const Extent grid{divide_up(area.rows.size(), height),
                    divide_up(area.columns.size(), kTileSize.columns)};
  const Index wanted = std::min(kMostTiles, capped_product(grid.rows, grid.columns));
  const auto place = [](Index turn, double step, Index count) {
    const double share = std::fmod(0.5 + static_cast<double>(turn) * step, 1);
    return static_cast<Index>(share * static_cast<double>(count));
  };
  std::vector<Tile> tiles;
  std::set<std::pair<Index, Index>> taken;
  for (Index turn = 0; length_of(tiles) < wanted && turn < 32 * kMostTiles; ++turn) {
    const Index down = place(turn / 3, 0.6180339887, grid.rows);
    const Index across = place(turn, 0.7071067812, grid.columns);
    if (!taken.emplace(down, across).second) continue;
    tiles.push_back(
        {piece(area.rows, height, down), piece(area.columns, kTileSize.columns, across)});
  }
  return tiles;
}

}  // namespace

Tile part_of(const Scene& scene, Range rows, Range columns) {
  const Shape& shape = scene.arrays().front()->shape();
  return {intersect(rows, {0, shape[0]}), intersect(columns, {0, shape[1]})};
}

Tile first_tile(Tile area) {
  return {piece(area.rows, kTileSize.rows, 0), piece(area.columns, kTileSize.columns, 0)};
}

void read_first_tiles(std::span<const Scene> dates, Range rows, Range columns) {
  if (dates.front().context->is_surveyed) return;
  dates.front().context->pool.for_each(length_of(dates), [&](Index i) {
    const Tile tile = first_tile(part_of(dates[i], rows, columns));
    if (tile.rows.empty() || tile.columns.empty()) return;
    for (const SourcePtr& array : dates[i].arrays()) {
      static_cast<void>(read_floats(dates[i], *array, tile));
    }
  });
}

SampleTiles sample_tiles(const Scene& scene, Tile area, Index enough,
                         const std::function<Index(Tile)>& count) {
  SampleTiles sample;
  if (area.rows.empty() || area.columns.empty()) return sample;
  const std::vector<Tile> tiles = tiles_in_turn(area);
  for (Index tried = 0; tried < length_of(tiles) && sample.pixels < enough;) {
    const Index lacking = divide_up(enough - sample.pixels, kTileSize.rows * kTileSize.columns);
    const Index more = std::min({std::max(lacking, tried / 4), kMostTilesAtOnce,  //
                                 length_of(tiles) - tried});
    std::vector<Index> counts(more);
    scene.context->pool.for_each(more, [&](Index i) { counts[i] = count(tiles[tried + i]); });
    for (Index i = 0; i < more && sample.pixels < enough; ++i) {
      if (counts[i] > 0) sample.tiles.push_back(tiles[tried + i]);
      sample.pixels += counts[i];
    }
    tried += more;
  }
  return sample;
}

Index MatrixImage::valid_pixels() const {
  return std::count_if(plane(0), plane(1), [](float value) { return !std::isnan(value); });
}

MatrixImage read_matrices(const Scene& scene, MatrixKind kind, Tile tile, bool for_averages) {
  const log::Scope quiet(nullptr);  // The job's own reader says what there is to say.
  const ChunkCache::Sampling sampling(scene.context->cache);
  const SceneReader reader(scene, kind, tile.columns, for_averages);
  ThreadPool alone(1);
  Packing packing;
  const std::vector<PixelField> fields = reader.declare(packing, tile.rows.size());
  const auto stored = std::make_unique_for_overwrite<std::byte[]>(packing.bytes());
  Pixels pixels = reader.read(tile.rows, fields, stored.get(), alone).pixels;
  pixels.data = fields.front().in(stored.get());
  MatrixImage image{kind, tile.size(), std::vector<float>(elements_of(kind) * tile.pixels())};
  const auto [rows, columns] = image.size;
  const PlaneRows planes{image.values.data(), image.pixels(), columns, rows, 0};
  run_on_cpu(LookKernel{pixels, {1, 1}, {0, rows}, columns, InvalidPixels::to_nan, planes}, alone);
  return image;
}

std::vector<float> read_floats(const Scene& scene, const Source& array, Tile tile) {
  const ChunkCache::Sampling sampling(scene.context->cache);
  const Box box = box_of_pixels(array, tile.rows, tile.columns);
  const bool has_phase = array.encoding().is_complex();
  std::vector<float> values(element_count(box.count) * (has_phase ? 2 : 1));
  array.read(box, has_phase ? ElementType::complex64 : ElementType::float32,
             reinterpret_cast<std::byte*>(values.data()));
  return values;
}

MatrixImage window_means(const MatrixImage& image, Extent window, Extent pitch, Extent first) {
  const auto fitting = [](Index size, Index side, Index step) {
    return size < side ? 0 : (size - side) / step + 1;
  };
  MatrixImage means{image.kind,
                    {fitting(image.size.rows - first.rows, window.rows, pitch.rows),
                     fitting(image.size.columns - first.columns, window.columns, pitch.columns)}};
  const float scale = 1 / static_cast<float>(window.rows * window.columns);
  std::vector<float> down(image.size.columns);
  for (int e = 0; e < elements_of(image.kind); ++e) {
    for (Index row = 0; row < means.size.rows; ++row) {
      std::ranges::fill(down, 0.0F);
      for (Index r = 0; r < window.rows; ++r) {
        const float* values =
            image.plane(e) + (first.rows + row * pitch.rows + r) * length_of(down);
        for (Index c = 0; c < length_of(down); ++c) down[c] += values[c] * scale;
      }
      for (Index column = 0; column < means.size.columns; ++column) {
        const float* sums = down.data() + first.columns + column * pitch.columns;
        means.values.push_back(std::accumulate(sums, sums + window.columns, 0.0F));
      }
    }
  }
  return means;
}

}  // namespace gpuproc::polsar
