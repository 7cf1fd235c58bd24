#pragma once

#include "kernels/compiled/device/columns.hpp"
#include "kernels/compiled/device/rows.hpp"

namespace gpuproc::compiled {

template <Plan P, Stage S, class Block>
GPUPROC_FUSED void run_stage(const Job& job, const Block& block) {
  if constexpr (S == Stage::codes) make_codes<P>(job, block);
  if constexpr (S == Stage::split && P.split) split_columns<P>(job, block);
  if constexpr (S == Stage::rows) transform_rows<P>(job, block);
  if constexpr (S == Stage::join && P.split && P.chirp) join_columns<P>(job, block);
}

#ifdef __CUDACC_RTC__
extern __shared__ Complex64 shared_cells[];

struct GpuBlock {
  int thread = threadIdx.x;
  int number = blockIdx.x;
  int count = gridDim.x;
  Complex64* cells = shared_cells;
  static void sync() { __syncthreads(); }
};

// The text that includes this file defines GPUPROC_PLAN.
constexpr Plan kThePlan = GPUPROC_PLAN;

#define GPUPROC_KERNEL(stage, ...)                                                    \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__) stage##_kernel(Job job) { \
    run_stage<kThePlan, Stage::stage>(job, GpuBlock());                               \
  }
GPUPROC_KERNEL(codes, kColumnThreads)
GPUPROC_KERNEL(split, kColumnThreads)
GPUPROC_KERNEL(rows, kThePlan.threads, kThePlan.blocks)
GPUPROC_KERNEL(join, kColumnThreads)
#endif

}  // namespace gpuproc::compiled
