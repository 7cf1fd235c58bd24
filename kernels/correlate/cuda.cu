#include "kernels/common/grid.cuh"
#include "kernels/correlate/kernel.hpp"

namespace gpuproc {
namespace {

/// A thread takes one sample of several neighbouring gates. Their loads are then in flight
/// together, and mostly hit L1, since the gates' windows overlap.
constexpr int kRowsPerThread = 4;

struct CorrelateCell {
  CorrelateKernel kernel;

  __device__ void operator()(Index group, Index column) const {
    const auto* samples = reinterpret_cast<const float2*>(kernel.samples) + column;
    const auto* codes = reinterpret_cast<const float2*>(kernel.codes) + column;
    auto* products = reinterpret_cast<float2*>(kernel.products) + column;
    float2 echo[kRowsPerThread];
    float2 tx[kRowsPerThread];
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      const RowOrigin origin = kernel.origins[min(group * kRowsPerThread + i, kernel.rows - 1)];
      echo[i] = __ldg(samples + origin.echo);
      tx[i] = __ldg(codes + origin.tx);
    }
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      const Index row = group * kRowsPerThread + i;
      const float im = kernel.conjugate ? -tx[i].y : tx[i].y;
      // Explicit roundings: the compiler must not fuse differently for different i.
      const float2 product{__fmaf_rn(echo[i].x, tx[i].x, -__fmul_rn(echo[i].y, im)),
                           __fmaf_rn(echo[i].x, im, __fmul_rn(echo[i].y, tx[i].x))};
      if (row < kernel.rows) __stcs(products + row * kernel.length, product);
    }
  }
};

}  // namespace

void run_on_cuda(const CorrelateKernel& kernel, CUstream_st* stream) {
  launch_cells({divide_up(kernel.rows, kRowsPerThread), kernel.length}, kernel.block, stream,
               CorrelateCell{kernel});
}

}  // namespace gpuproc
