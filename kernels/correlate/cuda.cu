#include "kernels/common/grid.cuh"
#include "kernels/correlate/kernel.hpp"

namespace gpuproc {
namespace {

/// A thread takes one sample of several neighbouring gates. Their loads are then in flight
/// together, and mostly hit L1, since the gates' windows overlap.
constexpr int kRowsPerThread = 4;

struct CorrelateCell {
  CorrelateKernel kernel;
  Index groups;  ///< The groups of gates in each pulse.

  __device__ void operator()(Index group, Index column) const {
    const Index pulse = kernel.pulses > 1 ? group / groups : 0;
    const Index first = (group - pulse * groups) * kRowsPerThread;
    const auto* samples =
        reinterpret_cast<const float2*>(kernel.samples) + pulse * kernel.sample_count + column;
    const float2 tx =
        __ldg(reinterpret_cast<const float2*>(kernel.codes) + pulse * kernel.code_stride + column);
    const float im = kernel.conjugate ? -tx.y : tx.y;
    auto* products = reinterpret_cast<float2*>(kernel.products) +
                     (pulse * kernel.gates + first) * kernel.length + column;
    float2 echo[kRowsPerThread];
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i)
      echo[i] = __ldg(samples + kernel.offsets[min(first + i, kernel.gates - 1)]);
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      // Explicit roundings: the compiler must not fuse differently for different i.
      const float2 product{__fmaf_rn(echo[i].x, tx.x, -__fmul_rn(echo[i].y, im)),
                           __fmaf_rn(echo[i].x, im, __fmul_rn(echo[i].y, tx.x))};
      if (first + i < kernel.gates) __stcs(products + i * kernel.length, product);
    }
  }
};

}  // namespace

void run_on_cuda(const CorrelateKernel& kernel, CUstream_st* stream) {
  const Index groups = divide_up(kernel.gates, kRowsPerThread);
  launch_cells({kernel.pulses * groups, kernel.length}, kernel.block, stream,
               CorrelateCell{kernel, groups});
}

}  // namespace gpuproc
