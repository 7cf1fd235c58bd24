#pragma once

#include "core/complex.hpp"
#include "core/index.hpp"

struct CUstream_st;

namespace gpuproc {

class ThreadPool;

/// The launch of a kernel that takes one cell of a matrix at a time.
struct Geometry {
  Extent cells;
  Extent block;
  Extent grid;
};

/// Blocks of 256 threads, no wider than the matrix needs.
[[nodiscard]] constexpr Extent block_for(Index columns) {
  Index width = 256;
  while (width / 2 >= columns && width > 1) width /= 2;
  return {256 / width, width};
}

/// A block for every tile, up to the grid's limits; beyond them threads take several cells.
[[nodiscard]] constexpr Geometry geometry_for(Extent cells, Extent block) {
  constexpr Extent kLargestGrid{65535, 0x7fffffff};
  return {cells,
          block,
          {std::min(divide_up(cells.rows, block.rows), kLargestGrid.rows),
           std::min(divide_up(cells.columns, block.columns), kLargestGrid.columns)}};
}

/// Calls visit(row, column) for the cells of the thread at (`row`, `column`) of the whole grid.
template <class Visit>
GPUPROC_HOST_DEVICE void for_each_cell_of(const Geometry& geometry, Index row, Index column,
                                          const Visit& visit) {
  const Index row_stride = geometry.grid.rows * geometry.block.rows;
  const Index column_stride = geometry.grid.columns * geometry.block.columns;
  for (Index r = row; r < geometry.cells.rows; r += row_stride) {
    for (Index c = column; c < geometry.cells.columns; c += column_stride) visit(r, c);
  }
}

}  // namespace gpuproc
