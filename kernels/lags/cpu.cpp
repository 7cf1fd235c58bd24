#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/lags/products.hpp"
#include "kernels/lags/solve.hpp"

namespace gpuproc {
namespace {

GPUPROC_VECTORISED void solve_lag(const SolveLagsKernel& kernel, Index lag) {
  lags::solve(kernel, lag, OneThread());
}

}  // namespace

void run_on_cpu(const AddProductsKernel& kernel, ThreadPool& pool) {
  lags::for_each_stage(kernel, [&pool](const auto& stage) {
    constexpr Index kCellsPerTask = 512;
    const Extent cells = stage.cells();
    pool.for_each_piece(cells.rows, divide_up(kCellsPerTask, cells.columns), [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        for (Index column = 0; column < cells.columns; ++column) stage(row, column);
      }
    });
  });
}

void run_on_cpu(const SolveLagsKernel& kernel, ThreadPool& pool) {
  pool.for_each(kernel.grid.lag_count, [&](Index lag) { solve_lag(kernel, lag); });
}

}  // namespace gpuproc
