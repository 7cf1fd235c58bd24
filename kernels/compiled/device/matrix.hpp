#pragma once

#include "kernels/compiled/device/job.hpp"

namespace gpuproc::compiled {

/// One share of the DFT of value(0) to value(M.prime - 1). Sets x[2 i] to the share's bin number i,
/// and x[2 i + 1] to its mirror image. `matrix` is (shares, prime / 2, bins).
template <Matrix M, class Value>
GPUPROC_FUSED void multiply_by_matrix(const Complex64* matrix, int share, const Value& value,
                                      Complex64 (&x)[2 * M.bins()]) {
  constexpr int kCount = 2 * M.bins();
  const Pair* roots =
      reinterpret_cast<const Pair*>(matrix) + Offset{share} * (M.prime / 2 * kCount / 4);
  const Complex64 first = value(0);
  GPUPROC_UNROLL
  for (int i = 0; i < kCount; ++i) x[i] = i % 2 == 0 ? first : Complex64{0, 0};
  GPUPROC_KEEP_LOOP
  for (int j = 1; j <= M.prime / 2; ++j) {
    const Complex64 early = value(j);
    const Complex64 late = value(M.prime - j);
    const Complex64 even = early + late;
    const Complex64 odd = late - early;
    GPUPROC_UNROLL
    for (int i = 0; i < kCount; i += 4) {
      const Pair pair = load_roots(roots++);
      x[i] = x[i] + even * pair.first.re;
      x[i + 1] = x[i + 1] + odd * pair.first.im;
      x[i + 2] = x[i + 2] + even * pair.second.re;
      x[i + 3] = x[i + 3] + odd * pair.second.im;
    }
  }
  GPUPROC_UNROLL
  for (int i = 0; i < kCount; i += 2) {
    const Complex64 sines{-x[i + 1].im, x[i + 1].re};
    x[i + 1] = x[i] + sines;
    x[i] = x[i] - sines;
  }
}

/// The bin that multiply_by_matrix() leaves in x[i], or M.prime for none.
template <Matrix M>
GPUPROC_FUSED int matrix_bin(int share, int i) {
  const int bin = share * Constant<M.bins()>::kValue + i / 2;
  return bin > M.prime / 2 ? M.prime : i % 2 == 0 ? bin : M.prime - bin;
}

}  // namespace gpuproc::compiled
