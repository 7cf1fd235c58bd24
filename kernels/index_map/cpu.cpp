#include "core/thread_pool.hpp"
#include "kernels/index_map/kernel.hpp"

namespace gpuproc {

/// Plays every thread of the grid that a GPU would launch, the idle ones too.
void run_on_cpu(const IndexMapKernel& kernel, ThreadPool& pool) {
  const Geometry geometry = geometry_for(kernel.cells, kernel.block);
  const Index width = geometry.grid.columns * geometry.block.columns;
  pool.for_each_piece(geometry.grid.rows * geometry.block.rows, divide_up(64 * kKiB, width),
                      [&](Range rows) {
                        for (Index row = rows.begin; row < rows.end; ++row) {
                          for (Index column = 0; column < width; ++column) {
                            for_each_cell_of(geometry, row, column, kernel);
                          }
                        }
                      });
}

}  // namespace gpuproc
