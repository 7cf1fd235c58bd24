#include "kernels/common/grid.cuh"
#include "kernels/common/side_stream.cuh"
#include "kernels/lags/right_sides.cuh"
#include "kernels/lags/solve.hpp"

namespace gpuproc {
namespace {

using lags::RightSideTiles;
using lags::WarpProduct;

/// The members of this struct are compiled for the host too, but never run there.
struct Block {
  static constexpr int rows = 48;
  static constexpr int columns = 16;
  static constexpr int lanes = 8;
  static constexpr int warp = 32;
  static constexpr int kThreads = rows * columns;
  int row;
  int column;

  __host__ __device__ static void sync() {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }

  template <class Value>
  __host__ __device__ static Value total(Value share) {
#ifdef __CUDA_ARCH__
    share = lags::total_of_lanes<lanes>(share);
#endif
    return share;
  }
};

__global__ void __launch_bounds__(RightSideTiles::kThreads, 3)
    add_large_groups(const lags::RightSides sides) {
  __shared__ RightSideTiles::Shared shared;
  // Short lags have the most work, so they start first.
  const int slices = sides.job.batch.slices;
  const Index row = Index{blockIdx.x % slices} * sides.job.grid.lag_count + blockIdx.x / slices;
  const RightSideTiles tiles(sides, row, shared);
  sides.for_each_group(row, [&](const lags::Pattern& pattern, int begin, int end) {
    if (pattern.group.moments >= 0) tiles.add(pattern, begin, end);
  });
}

constexpr int kMomentWarps = 8;

template <bool Conjugate>
struct RunningSum {
  Complex128 value;
  bool is_one;
  __device__ Complex128 operator()() const {
    return is_one ? Complex128{1, 0} : Conjugate ? conj(value) : value;
  }
};

/// A block takes a tile of one group's and lag's moments, and each of its warps some of the pulses.
__global__ void __launch_bounds__(32 * kMomentWarps, 2) sum_moments(const AddProductsKernel job) {
  __shared__ Complex128 tile[WarpProduct::kRows][WarpProduct::kColumns + 1];
  const Index lag = blockIdx.x % job.grid.lag_count;
  const lags::Pattern pattern(job, blockIdx.x / job.grid.lag_count, lag);
  const int lit = pattern.lit_before[pattern.sent_times];
  const int top = blockIdx.y * WarpProduct::kRows;
  const int left = blockIdx.z * WarpProduct::kColumns;
  if (top > lit + 1 || left > lit) return;
  const Complex128* running = lags::running_of(job, lag, 0);
  const Index stride = job.grid.most_lit + 1;
  const int warp = threadIdx.x / 32;
  const Index pulses = pattern.group.end - pattern.group.begin;
  WarpProduct sums;
  // The row after the running sums has ones in their place.
  sums.add(
      pattern.group.begin + pulses * warp / kMomentWarps,
      pattern.group.begin + pulses * (warp + 1) / kMomentWarps, lit + 2 - top,
      [&](int pulse, Index i) {
        return RunningSum<true>{(running + pulse * stride + top)[i], top + i > lit};
      },
      [&](int pulse, Index j) {
        return RunningSum<false>{(running + pulse * stride + left)[j], false};
      });
  for (int turn = kMomentWarps - 1; turn > 0; --turn) {
    if (warp == turn) {
      sums.for_each([&](int i, int j, Complex128 sum) {
        tile[i][j] = turn == kMomentWarps - 1 ? sum : sum + tile[i][j];
      });
    }
    __syncthreads();
  }
  if (warp > 0) return;
  Complex128* moments = lags::moments_of(job, pattern.group.moments, lag);
  sums.for_each([&](int i, int j, Complex128 sum) {
    if (top + i > lit + 1 || left + j > lit) return;
    moments[(top + i > lit ? stride : top + i) * stride + left + j] = sum + tile[i][j];
  });
}

/// The stages mostly wait for memory, so many threads are worth more than many registers.
template <class Stage>
__global__ void __launch_bounds__(256, 4) stage_kernel(const Geometry geometry, const Stage stage) {
  for_each_cell_of(geometry, Index{blockIdx.y} * blockDim.y + threadIdx.y,
                   Index{blockIdx.x} * blockDim.x + threadIdx.x, stage);
}

template <class Stage>
void run_stage(const Stage& stage, cudaStream_t stream) {
  const Extent block = block_for(stage.cells().columns);
  const Geometry geometry = geometry_for(stage.cells(), block);
  stage_kernel<<<to_dim3(geometry.grid), to_dim3(block), 0, stream>>>(geometry, stage);
}

void run_stage(const lags::SumMoments& stage, cudaStream_t stream) {
  const int lit = stage.job.grid.most_lit;
  const dim3 tiles(stage.cells().rows, divide_up(lit + 2, WarpProduct::kRows),
                   divide_up(lit + 1, WarpProduct::kColumns));
  sum_moments<<<tiles, 32 * kMomentWarps, 0, stream>>>(stage.job);
}

void run_stage(const lags::RightSides& sides, cudaStream_t stream) {
  launch_cells(sides.cells(), block_for(sides.cells().columns), stream, lags::RightSideCell{sides});
  if (sides.job.batch.groups_with_moments == 0) return;
  add_large_groups<<<sides.cells().rows, RightSideTiles::kThreads, 0, stream>>>(sides);
}

/// Each step of a solution waits for the one before, so it gains much from shared memory.
template <bool InSharedMemory>
__global__ void __launch_bounds__(Block::kThreads, 1) solve_lags(const SolveLagsKernel kernel) {
  extern __shared__ Complex128 copy[];
  const Block block{static_cast<int>(threadIdx.x / Block::columns),
                    static_cast<int>(threadIdx.x % Block::columns)};
  BandSystem q = lags::system_of(kernel, blockIdx.x);
  if constexpr (InSharedMemory) {
    const Index values = BandSystem::values_for(q.size, q.width);
#pragma unroll 4
    for (int i = threadIdx.x; i < values; i += Block::kThreads) copy[i] = q.values[i];
    q.values = copy;
    __syncthreads();
  }
  lags::solve(kernel, blockIdx.x, q, block);
}

}  // namespace

void run_on_cuda(const AddProductsKernel& kernel, CUstream_st* stream) {
  // Enough rows of right sides to fill a GPU. More would only leave each with fewer pulses.
  constexpr Index kRows = 576;
  AddProductsKernel job = kernel;
  job.batch.slices = std::min<Index>(job.batch.slices, divide_up(kRows, job.grid.lag_count));
  const auto on = [](cudaStream_t own) {
    return [own](const auto& stage) { run_stage(stage, own); };
  };
  lags::run_shared_stages(job, on(stream));
  // Neither of these keeps a GPU busy by itself.
  const SideStream side(stream);
  lags::run_matrix_stages(job, on(side.handle()));
  lags::run_right_side_stages(job, on(stream));
}

void run_on_cuda(const SolveLagsKernel& kernel, CUstream_st* stream) {
  int gpu = 0;
  int room = 0;
  cudaGetDevice(&gpu);
  cudaDeviceGetAttribute(&room, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu);
  const Index bytes =
      BandSystem::values_for(kernel.grid.gates, kernel.grid.widest_band) * sizeof(Complex128);

  if (bytes > room) {
    solve_lags<false><<<kernel.grid.lag_count, Block::kThreads, 0, stream>>>(kernel);
    return;
  }
  cudaFuncSetAttribute(solve_lags<true>, cudaFuncAttributeMaxDynamicSharedMemorySize, room);
  solve_lags<true><<<kernel.grid.lag_count, Block::kThreads, bytes, stream>>>(kernel);
}

}  // namespace gpuproc
