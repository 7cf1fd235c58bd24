#include "ops/polsar/survey/sample.hpp"

#include <algorithm>
#include <utility>

#include "io/read/read_context.hpp"

namespace gpuproc::polsar {

Sample::Sample(std::span<const Scene> scenes, MatrixKind of_kind, Tile within,
               SourcePtr relative_variance)
    : kind(of_kind), area(within), variance(std::move(relative_variance)) {
  constexpr Index kMostDates = 48;
  constexpr Index kEnoughPixels = 180'000;
  const Index count = std::min(length_of(scenes), kMostDates);
  for (Index i = 0; i < count; ++i) dates.push_back(&scenes[i * length_of(scenes) / count]);
  SampleTiles found = sample_tiles(scenes.front(), area, kEnoughPixels,
                                   [this](Tile tile) { return read(0, tile).valid_pixels(); });
  tiles = std::move(found.tiles);
  valid_pixels = found.pixels;
}

bool Sample::has_co_and_cross() const {
  const std::string names = dates.front()->channel_names();
  return is_co_and_cross(names) || names.starts_with("VH, VV");
}

MatrixImage Sample::read_variance(Tile tile) const {
  return {MatrixKind::diagonal1, tile.size(),
          variance ? read_floats(*dates.front(), *variance, tile)
                   : std::vector<float>(tile.pixels(), 1)};
}

void Sample::for_each_tile(const std::function<void(Index, Tile)>& visit) const {
  dates.front()->context->pool.for_each(length_of(tiles), [&](Index i) { visit(i, tiles[i]); });
}

}  // namespace gpuproc::polsar
