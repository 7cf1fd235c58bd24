#pragma once

#include <functional>
#include <vector>

#include "core/source.hpp"
#include "core/thread_pool.hpp"
#include "plot/ruler.hpp"

namespace gpuproc::plot {

/// A stack of matrices of any size, with a few numbers in each element.
struct Layers {
  Extent size;
  Range layers{0, 1};
  Index components = 1;
  /// Fills `out` with a tile of one layer, components innermost. Threads call it at once.
  std::function<void(Index layer, Range rows, Range columns, double* out)> read;
};

/// Cuts a matrix, in row-major order, into tiles that stay in a core's cache.
class Tiles {
 public:
  struct Tile {
    Range rows;
    Range columns;
  };

  explicit Tiles(Extent size);

  [[nodiscard]] Index count() const { return divide_up(size_.rows, rows_) * across_; }
  [[nodiscard]] Tile operator[](Index i) const;

 private:
  Extent size_;
  Index rows_;
  Index across_;
};

void for_each_tile(Extent size, const std::function<void(Range rows, Range columns)>& visit);

/// The few cells that are drawn, components innermost. A cell without any number is NaN.
struct Raster {
  Extent size;
  Index components = 1;
  std::vector<double> values;

  [[nodiscard]] double at(Index row, Index column, Index component = 0) const {
    return values[(row * size.columns + column) * components + component];
  }
  [[nodiscard]] bool has_nan() const;
  /// The value below which `fraction` of the finite ones lie; 0 if there are none. Between the
  /// least and the greatest, it is that of a sample.
  [[nodiscard]] double quantile(double fraction) const;
  void to_decibels(ThreadPool& pool);
};

/// Streams `layers` into at most `most` cells, in the order of the two rulers.
[[nodiscard]] Raster shrink(const Layers& layers, Extent most, Keep keep, const Ruler& rows,
                            const Ruler& columns, ThreadPool& pool);

/// The pixel in the middle of each cell, of one layer. Neither a mean nor the largest of some
/// labels or phases means anything.
[[nodiscard]] Raster sample(const Layers& layers, Index layer, Extent most);

/// Matrices of one column, as matrices of one row.
[[nodiscard]] Layers column_as_row(const Layers& layers);

/// An array's last two dimensions as matrices, and any others as layers; a vector is one row.
/// A complex value gives its squared magnitude if `squared`, and else its magnitude.
[[nodiscard]] Layers layers_of(const SourcePtr& source, bool squared);

}  // namespace gpuproc::plot
