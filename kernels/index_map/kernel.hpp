#pragma once

#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// Each thread writes down the cell that the launch geometry gives it.
struct IndexMapKernel {
  Index* x;
  Index* y;
  Index* m;
  Index first_row;
  Extent cells;
  Extent block;

  GPUPROC_HOST_DEVICE void operator()(Index row, Index column) const {
    const Index cell = row * cells.columns + column;
    x[cell] = column;
    y[cell] = first_row + row;
    m[cell] = first_row * cells.columns + cell;
  }
};

void run_on_cpu(const IndexMapKernel& kernel, ThreadPool& pool);
void run_on_cuda(const IndexMapKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
