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

struct RightSideCell {
  lags::RightSides sides;

  __device__ void operator()(Index row, Index gate) const {
    const LagGrid& grid = sides.job.grid;
    const Index lag = row % grid.lag_count;
    const int later = grid.lags[lag].samples;
    const bool background = gate == grid.gates;
    Complex128 sum{};
    sides.for_each_group(row, [&](const lags::Pattern& pattern, int begin, int end) {
      const auto add = [&](int from, int to) {
        for (int time = from; time < to; ++time) {
          const double weight = pattern.weights[time];
          const int near = pattern.lit_beyond(time, pattern.edges[gate]);
          const int far = background ? -1 : pattern.lit_beyond(time, pattern.edges[gate + 1]);
          if (weight == 0 || near == far) continue;
          const Complex128* running = lags::running_of(sides.job, lag, begin);
          Complex128 term{};
#pragma unroll 4
          for (int place = begin; place < end; ++place, running += grid.most_lit + 1) {
            const Complex64* z = sides.samples_of(place) + time;
            const Complex128 product = lags::in_double(conj(z[0]) * z[later]);
            term = term + (background ? product : conj(running[near] - running[far]) * product);
          }
          sum = sum + term * weight;
        }
      };
      background
          ? add(pattern.group.first_time, pattern.group.end_time)
          : pattern.for_each_stretch(gate, pattern.group.first_time, pattern.group.end_time, add);
    });
    sides.job.scratch.right_sides[row * (grid.gates + 1) + gate] = sum;
  }
};

template <class Stage>
void run_stage(const Stage& stage, cudaStream_t stream) {
  launch_cells(stage.cells(), block_for(stage.cells().columns), stream, stage);
}

void run_stage(const lags::RightSides& sides, cudaStream_t stream) {
  launch_cells(sides.cells(), block_for(sides.cells().columns), stream, RightSideCell{sides});
}

__global__ void __launch_bounds__(Block::rows* Block::columns)
    solve_lags(const SolveLagsKernel kernel) {
  lags::solve(kernel, blockIdx.x,
              Block{static_cast<int>(threadIdx.y), static_cast<int>(threadIdx.x)});
}

}  // namespace

void run_on_cuda(const AddProductsKernel& kernel, CUstream_st* stream) {
  lags::for_each_stage(kernel, [stream](const auto& stage) { run_stage(stage, stream); });
}

void run_on_cuda(const SolveLagsKernel& kernel, CUstream_st* stream) {
  solve_lags<<<kernel.grid.lag_count, dim3(Block::columns, Block::rows), 0, stream>>>(kernel);
}

}  // namespace gpuproc
