#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ops/polsar/inputs/tiles.hpp"

namespace gpuproc::polsar {

/// The tiles from which the looks of one scene, or of a series of dates, are measured.
struct Sample {
  /// `relative_variance`, if not null, is an image of each pixel's speckle variance over the
  /// typical one. The scenes must outlive this.
  Sample(std::span<const Scene> scenes, MatrixKind of_kind, Tile within,
         SourcePtr relative_variance = nullptr);

  std::vector<const Scene*> dates;  ///< The dates that are sampled; in a long series, only some.
  MatrixKind kind;
  Tile area;
  std::vector<Tile> tiles;
  Index valid_pixels = 0;  ///< The valid pixels at the first date.
  SourcePtr variance;

  [[nodiscard]] MatrixImage read(Index date, Tile tile) const {
    return read_matrices(*dates[date], kind, tile);
  }
  /// True for one co-polar and one cross-polar channel, whose speckle is unlike.
  [[nodiscard]] bool has_co_and_cross() const;
  /// The relative variance, as one intensity; 1 if it does not vary.
  [[nodiscard]] MatrixImage read_variance(Tile tile) const;
  /// Calls visit(number, tile) on the job's threads.
  void for_each_tile(const std::function<void(Index, Tile)>& visit) const;
};

}  // namespace gpuproc::polsar
