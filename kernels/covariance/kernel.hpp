#pragma once

#include <numbers>

#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// Single-look C3: nine values for each pixel of dense (rows, columns) channels.
struct CovarianceKernel {
  const Complex64* hh;
  const Complex64* hv;
  const Complex64* vh;  ///< The same as hv where there is only one cross channel.
  const Complex64* vv;
  Complex64* matrices;
  Index rows;
  Index columns;
};

/// The lower triangle mirrors the upper, so the matrix is Hermitian to the bit.
GPUPROC_HOST_DEVICE void covariance_of(const CovarianceKernel& kernel, Index pixel, Complex64* c) {
  const Complex64 hh = kernel.hh[pixel];
  const Complex64 x = (kernel.hv[pixel] + kernel.vh[pixel]) * (std::numbers::sqrt2_v<float> / 2);
  const Complex64 vv = kernel.vv[pixel];
  const Complex64 c12 = hh * conj(x);
  const Complex64 c13 = hh * conj(vv);
  const Complex64 c23 = x * conj(vv);
  c[0] = {power(hh), 0};
  c[1] = c12;
  c[2] = c13;
  c[3] = conj(c12);
  c[4] = {power(x), 0};
  c[5] = c23;
  c[6] = conj(c13);
  c[7] = conj(c23);
  c[8] = {power(vv), 0};
}

void run_on_cpu(const CovarianceKernel& kernel, ThreadPool& pool);
void run_on_cuda(const CovarianceKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
