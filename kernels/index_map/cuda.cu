#include "kernels/common/grid.cuh"
#include "kernels/index_map/kernel.hpp"

namespace gpuproc {

void run_on_cuda(const IndexMapKernel& kernel, CUstream_st* stream) {
  launch_cells(kernel.cells, kernel.block, stream, kernel);
}

}  // namespace gpuproc
