#pragma once

#include "kernels/compiled/device/columns.hpp"
#include "kernels/compiled/device/rows.hpp"

namespace gpuproc::compiled {

template <const Plan& P, Stage S, class Block>
GPUPROC_FUSED void run_stage(const Job& job, const Block& block) {
  if constexpr (S == Stage::codes) make_codes<P>(job, block);
  if constexpr (S == Stage::split && P.split) split_columns<P>(job, block);
  if constexpr (S == Stage::rows) transform_rows<P>(job, block);
  if constexpr (S == Stage::join && P.joins()) join_columns<P>(job, block);
}

#ifdef __CUDACC_RTC__
extern __shared__ Complex64 shared_cells[];

// The text that includes this file defines GPUPROC_PLAN.
constexpr Plan kThePlan = GPUPROC_PLAN;

struct GpuBlock {
  int thread = threadIdx.x;
  int number = blockIdx.x;
  int count = gridDim.x;
  int slice = blockIdx.y;
  Complex64* cells = shared_cells;
  static void sync() { __syncthreads(); }

  using Token = Offset;
#if __CUDA_ARCH__ >= 900
  /// A sync() must follow before the first arrive().
  explicit GpuBlock(Stage stage) {
    if (kThePlan.early_eighths > 0 && stage == Stage::rows && thread == 0) {
      asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier()), "r"(blockDim.x)
                   : "memory");
    }
  }
  unsigned barrier() const {
    return __cvta_generic_to_shared(cells) + Constant<kThePlan.shared_bytes() - 8>::kValue;
  }
  Token arrive() const {
    Token token;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(barrier()) : "memory");
    return token;
  }
  void wait(Token token) const {
    asm volatile(
        "{ .reg .pred over; again: mbarrier.try_wait.shared.b64 over, [%0], %1; @!over bra again; "
        "}" ::"r"(barrier()),
        "l"(token)
        : "memory");
  }
#else
  explicit GpuBlock(Stage /*stage*/) {}
  static Token arrive() {
    sync();
    return 0;
  }
  static void wait(Token /*token*/) {}
#endif
};

#define GPUPROC_KERNEL(stage, ...)                                                    \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__) stage##_kernel(Job job) { \
    run_stage<kThePlan, Stage::stage>(job, GpuBlock(Stage::stage));                   \
  }
GPUPROC_KERNEL(codes, kColumnThreads)
GPUPROC_KERNEL(split, kColumnThreads)
GPUPROC_KERNEL(rows, kThePlan.threads, kThePlan.blocks)
GPUPROC_KERNEL(join, kColumnThreads)
#endif

}  // namespace gpuproc::compiled
