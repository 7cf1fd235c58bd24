#pragma once

#include "kernels/common/geometry.hpp"

namespace gpuproc {

inline dim3 to_dim3(Extent extent) {
  return {static_cast<unsigned>(extent.columns), static_cast<unsigned>(extent.rows)};
}

template <class Cell>
__global__ void cell_kernel(const Geometry geometry, const Cell cell) {
  for_each_cell_of(geometry, Index{blockIdx.y} * blockDim.y + threadIdx.y,
                   Index{blockIdx.x} * blockDim.x + threadIdx.x, cell);
}

/// Runs the device function object cell(row, column) once for each of `cells`.
template <class Cell>
void launch_cells(Extent cells, Extent block, cudaStream_t stream, const Cell& cell) {
  const Geometry geometry = geometry_for(cells, block);
  cell_kernel<<<to_dim3(geometry.grid), to_dim3(block), 0, stream>>>(geometry, cell);
}

}  // namespace gpuproc
