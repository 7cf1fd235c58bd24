#include "kernels/common/grid.cuh"
#include "kernels/lags/right_sides.cuh"
#include "kernels/lags/solve.hpp"

namespace gpuproc {
namespace {

using lags::RightSideTiles;

/// Its members are compiled for the host too, but never run there.
struct Block {
  static constexpr int rows = 24;
  static constexpr int columns = 32;
  static constexpr int lanes = 8;
  int row;
  int column;

  __host__ __device__ static void sync() {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }

  __host__ __device__ Complex128 total(Complex128 share) const {
#ifdef __CUDA_ARCH__
    const unsigned members = ((1U << lanes) - 1) << (column / lanes * lanes);
    for (int other = lanes / 2; other > 0; other /= 2) {
      share = share + Complex128{__shfl_xor_sync(members, share.re, other),
                                 __shfl_xor_sync(members, share.im, other)};
    }
#endif
    return share;
  }
};

__global__ void __launch_bounds__(RightSideTiles::kThreads, 5)
    add_large_groups(const lags::RightSides sides) {
  __shared__ RightSideTiles::Shared shared;
  const RightSideTiles tiles(sides, blockIdx.x, shared);
  sides.for_each_group(blockIdx.x, [&](const lags::Pattern& pattern, int begin, int end) {
    if (pattern.group.moments >= 0) tiles.add(pattern, begin, end);
  });
}

template <class Stage>
void run_stage(const Stage& stage, cudaStream_t stream) {
  launch_cells(stage.cells(), block_for(stage.cells().columns), stream, stage);
}

void run_stage(const lags::RightSides& sides, cudaStream_t stream) {
  launch_cells(sides.cells(), block_for(sides.cells().columns), stream, lags::RightSideCell{sides});
  if (sides.job.batch.groups_with_moments == 0) return;
  add_large_groups<<<sides.cells().rows, RightSideTiles::kThreads, 0, stream>>>(sides);
}

/// Each step of a solution waits for the one before, so it gains much from shared memory.
template <bool InSharedMemory>
__global__ void __launch_bounds__(Block::rows* Block::columns)
    solve_lags(const SolveLagsKernel kernel) {
  extern __shared__ Complex128 copy[];
  const Block block{static_cast<int>(threadIdx.y), static_cast<int>(threadIdx.x)};
  BandSystem q = lags::system_of(kernel, blockIdx.x);
  if constexpr (InSharedMemory) {
    const Index values = BandSystem::values_for(q.size, q.width);
    for (Index i = block.row * Block::columns + block.column; i < values;
         i += Block::rows * Block::columns) {
      copy[i] = q.values[i];
    }
    q.values = copy;
    __syncthreads();
  }
  lags::solve(kernel, blockIdx.x, q, block);
}

}  // namespace

void run_on_cuda(const AddProductsKernel& kernel, CUstream_st* stream) {
  // Enough rows of right sides to fill a GPU. More would only leave each with fewer pulses.
  constexpr Index kRows = 1024;
  AddProductsKernel job = kernel;
  job.batch.slices = std::min<Index>(job.batch.slices, divide_up(kRows, job.grid.lag_count));
  lags::for_each_stage(job, [stream](const auto& stage) { run_stage(stage, stream); });
}

void run_on_cuda(const SolveLagsKernel& kernel, CUstream_st* stream) {
  int gpu = 0;
  int room = 0;
  cudaGetDevice(&gpu);
  cudaDeviceGetAttribute(&room, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu);
  const Index bytes =
      BandSystem::values_for(kernel.grid.gates, kernel.grid.widest_band) * sizeof(Complex128);
  const dim3 block(Block::columns, Block::rows);
  if (bytes > room) {
    solve_lags<false><<<kernel.grid.lag_count, block, 0, stream>>>(kernel);
    return;
  }
  cudaFuncSetAttribute(solve_lags<true>, cudaFuncAttributeMaxDynamicSharedMemorySize, room);
  solve_lags<true><<<kernel.grid.lag_count, block, bytes, stream>>>(kernel);
}

}  // namespace gpuproc
