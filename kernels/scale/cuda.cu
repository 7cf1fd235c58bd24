#include "kernels/common/grid.cuh"
#include "kernels/scale/kernel.hpp"

namespace gpuproc {
namespace {

/// A GPU gives every single-precision NaN the same bits, whereas a CPU keeps the operand's; some
/// files mark their gaps by them.
__device__ float times(float value, float factor) {
  constexpr unsigned kQuiet = 0x00400000;
  constexpr unsigned kInfinityTimesZero = 0xffc00000;
  const float product = __fmul_rn(value, factor);
  if (!isnan(product)) return product;
  return __uint_as_float(isnan(value) ? __float_as_uint(value) | kQuiet : kInfinityTimesZero);
}

__device__ double times(double value, double factor) { return __dmul_rn(value, factor); }

template <class Real>
__device__ Complex<Real> times(Complex<Real> value, Complex<Real> factor) {
  return {times(value.re, factor.re) - times(value.im, factor.im),
          times(value.re, factor.im) + times(value.im, factor.re)};
}

/// A thread takes 16 bytes, the widest load, which keeps enough in flight to fill the memory bus.
template <class T>
struct ScaleCell {
  static constexpr int kWidth = 16 / sizeof(T);
  union Vector {
    uint4 bits;
    T values[kWidth];
  };

  ScaleKernel<T> kernel;

  __device__ void operator()(Index /*row*/, Index vector) const {
    if ((vector + 1) * kWidth > kernel.count) {
      for (Index i = vector * kWidth; i < kernel.count; ++i) {
        kernel.scaled[i] = times(kernel.values[i], kernel.factor);
      }
      return;
    }
    Vector data{__ldg(reinterpret_cast<const uint4*>(kernel.values) + vector)};
#pragma unroll
    for (int i = 0; i < kWidth; ++i) data.values[i] = times(data.values[i], kernel.factor);
    reinterpret_cast<uint4*>(kernel.scaled)[vector] = data.bits;
  }
};

}  // namespace

template <class T>
void run_on_cuda(const ScaleKernel<T>& kernel, CUstream_st* stream) {
  const Index vectors = divide_up(kernel.count, ScaleCell<T>::kWidth);
  launch_cells({1, vectors}, block_for(vectors), stream, ScaleCell<T>{kernel});
}

template void run_on_cuda(const ScaleKernel<float>&, CUstream_st*);
template void run_on_cuda(const ScaleKernel<double>&, CUstream_st*);
template void run_on_cuda(const ScaleKernel<Complex64>&, CUstream_st*);
template void run_on_cuda(const ScaleKernel<Complex128>&, CUstream_st*);

}  // namespace gpuproc
