#pragma once

#include "kernels/compiled/device/job.hpp"

namespace gpuproc::compiled {

/// One share of some DFTs, of which number t takes value(t, j). Sets x[t][2 i] to the share's bin
/// number i, and x[t][2 i + 1] to its mirror image. `matrix` is (shares, prime / 2, bins).
template <Matrix M, class Value>
GPUPROC_FUSED void multiply_by_matrix(const Complex64* matrix, int share, const Value& value,
                                      Complex64 (&x)[M.transforms][2 * M.bins()]) {
  constexpr int kCount = 2 * M.bins();
  const Pair* roots =
      reinterpret_cast<const Pair*>(matrix) + Offset{share} * (M.prime / 2 * kCount / 4);
  GPUPROC_UNROLL
  for (int t = 0; t < M.transforms; ++t) {
    const Complex64 start = value(t, 0);
    GPUPROC_UNROLL
    for (int i = 0; i < kCount; ++i) x[t][i] = i % 2 == 0 ? start : Complex64{0, 0};
  }
  GPUPROC_KEEP_LOOP
  for (int j = 1; j <= M.prime / 2; ++j) {
    Pair values[M.transforms];
    GPUPROC_UNROLL
    for (int t = 0; t < M.transforms; ++t) {
      const Complex64 early = value(t, j);
      const Complex64 late = value(t, M.prime - j);
      values[t] = {early + late, late - early};
    }
    GPUPROC_UNROLL
    for (int i = 0; i < kCount; i += 4) {
      const Pair pair = load_roots(roots++);
      GPUPROC_UNROLL
      for (int t = 0; t < M.transforms; ++t) {
        x[t][i] = x[t][i] + values[t].first * pair.first.re;
        x[t][i + 1] = x[t][i + 1] + values[t].second * pair.first.im;
        x[t][i + 2] = x[t][i + 2] + values[t].first * pair.second.re;
        x[t][i + 3] = x[t][i + 3] + values[t].second * pair.second.im;
      }
    }
  }
  GPUPROC_UNROLL
  for (auto& bins : x) {
    GPUPROC_UNROLL
    for (int i = 0; i < kCount; i += 2) {
      const Complex64 sines{-bins[i + 1].im, bins[i + 1].re};
      bins[i + 1] = bins[i] + sines;
      bins[i] = bins[i] - sines;
    }
  }
}

/// The bin that multiply_by_matrix() leaves in x[i], or M.prime for none.
template <Matrix M>
GPUPROC_FUSED int matrix_bin(int share, int i) {
  const int bin = share * Constant<M.bins()>::kValue + i / 2;
  return bin > M.prime / 2 ? M.prime : i % 2 == 0 ? bin : M.prime - bin;
}

}  // namespace gpuproc::compiled
