#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ops/polsar/inputs/scene.hpp"

/// The sample of a scene that is read before a job starts. It depends on the scene and the crop
/// alone, so all chunks and shards of a job draw the same conclusions from it.
namespace gpuproc::polsar {

struct Tile {
  Range rows;
  Range columns;

  [[nodiscard]] Extent size() const { return {rows.size(), columns.size()}; }
  [[nodiscard]] Index pixels() const { return rows.size() * columns.size(); }
};

struct SampleTiles {
  std::vector<Tile> tiles;
  Index pixels = 0;  ///< The number of pixels that were counted in the tiles.
};

/// The part of the scene within these rows and columns.
[[nodiscard]] Tile part_of(const Scene& scene, Range rows = {0, kHuge}, Range columns = {0, kHuge});

/// The tile that a job over `area` reads first, so that to sample it inflates nothing twice.
[[nodiscard]] Tile first_tile(Tile area);

/// Reads the first tile of each of the `dates` into the job's cache, in parallel, for checks that
/// then take one date after another.
void read_first_tiles(std::span<const Scene> dates, Range rows, Range columns);

/// Tiles spread over `area`, until count(tile) has found `enough` pixels, or a few hundred tiles
/// have been tried. Those in which it finds none are left out. It is called from several threads.
[[nodiscard]] SampleTiles sample_tiles(const Scene& scene, Tile area, Index enough,
                                       const std::function<Index(Tile)>& count);

/// A tile's matrices on the host, with a plane for each element. Invalid pixels are NaN.
struct MatrixImage {
  MatrixKind kind = MatrixKind::c3;
  Extent size;
  std::vector<float> values;

  [[nodiscard]] Index pixels() const { return size.rows * size.columns; }
  [[nodiscard]] const float* plane(int element) const { return values.data() + element * pixels(); }
  [[nodiscard]] const float* powers(int channel) const {
    return plane(diagonal_element(kind, channel));
  }
  [[nodiscard]] Index valid_pixels() const;
};

/// With `for_averages`, the pixels that the scene keeps out of averages are invalid too.
[[nodiscard]] MatrixImage read_matrices(const Scene& scene, MatrixKind kind, Tile tile,
                                        bool for_averages = true);

/// A tile of one of the scene's arrays as it is stored: all the floats of each pixel in turn.
[[nodiscard]] std::vector<float> read_floats(const Scene& scene, const Source& array, Tile tile);

/// The mean matrices of windows that lie `pitch` apart, from `first` on. A window with an invalid
/// pixel is NaN.
[[nodiscard]] MatrixImage window_means(const MatrixImage& image, Extent window, Extent pitch,
                                       Extent first = {0, 0});

}  // namespace gpuproc::polsar
