#pragma once

#include "kernels/fused/cube.hpp"

namespace gpuproc::fused {

/// The block's `Shape::kThreads` threads fill the table of a Cube together.
template <class Shape>
__device__ __forceinline__ void fill_twiddles(Complex64* twiddles) {
  for (int i = threadIdx.x; i < Shape::kTwiddles; i += Shape::kThreads) {
    const int exponent = Shape::twiddle_exponent(i);
    const int centred = 2 * exponent > Shape::kLength ? exponent - Shape::kLength : exponent;
    Complex64 root;
    sincospif(static_cast<float>(centred * (-2.0 / Shape::kLength)), &root.im, &root.re);
    twiddles[i] = root;
  }
}

}  // namespace gpuproc::fused
