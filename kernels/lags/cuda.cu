#include "kernels/common/grid.cuh"
#include "kernels/lags/products.hpp"
#include "kernels/lags/solve.hpp"

namespace gpuproc {
namespace {

struct Block {
  static constexpr int rows = 16;
  static constexpr int columns = 32;
  int row;
  int column;
  __host__ __device__ static void sync() {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }
};

__global__ void __launch_bounds__(Block::rows* Block::columns)
    solve_lags(const SolveLagsKernel kernel) {
  lags::solve(kernel, blockIdx.x,
              Block{static_cast<int>(threadIdx.y), static_cast<int>(threadIdx.x)});
}

}  // namespace

void run_on_cuda(const AddProductsKernel& kernel, CUstream_st* stream) {
  lags::for_each_stage(kernel, [stream](const auto& stage) {
    launch_cells(stage.cells(), block_for(stage.cells().columns), stream, stage);
  });
}

void run_on_cuda(const SolveLagsKernel& kernel, CUstream_st* stream) {
  solve_lags<<<kernel.grid.lag_count, dim3(Block::columns, Block::rows), 0, stream>>>(kernel);
}

}  // namespace gpuproc
