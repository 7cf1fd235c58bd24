#pragma once

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/common/team_of_one.hpp"

/// Only the files that instantiate kernels include this. Any other file would compile again each
/// kernel that its group of files launches.
namespace gpuproc {

/// Only code that is inlined here is compiled for each vector width.
template <class Kernel>
GPUPROC_VECTORISED __attribute__((flatten)) void run_cells_on_cpu(const Kernel& shared,
                                                                  Range cells) {
  const Kernel kernel = shared;  // No store of the kernel's can change a local copy.
  const Index columns = kernel.cells().columns;
  Index row = cells.begin / columns;
  Index column = cells.begin % columns;
  for (Index cell = cells.begin; cell < cells.end; ++cell) {
    kernel(row, column, CpuTeam());
    if (++column < columns) continue;
    column = 0;
    ++row;
  }
}

template <TeamKernel Kernel>
void run_on_cpu(const Kernel& kernel, ThreadPool& pool) {
  constexpr Index kWorkPerTask = 32 * kKiB;
  constexpr Index kWorkToStartCell = 32;
  const Extent cells = kernel.cells();
  Index work = kernel.cell_work();
  if constexpr (requires { kernel.cell_steps(); }) work *= kernel.cell_steps();
  pool.for_each_piece(cells.rows * cells.columns, divide_up(kWorkPerTask, work + kWorkToStartCell),
                      [&kernel](Range some) { run_cells_on_cpu(kernel, some); });
}

}  // namespace gpuproc
