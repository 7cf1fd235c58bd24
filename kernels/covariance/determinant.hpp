#pragma once

#include "kernels/covariance/matrix.hpp"

/// Determinants, for statistics that compare matrices. A determinant is a power of the scene's
/// scale, and would overflow, so callers first bring the matrix near 1.
namespace gpuproc::polsar {

template <int kOrder>
GPUPROC_HOST_DEVICE float determinant(const Intensities<kOrder>& m) {
  float product = m.element[0];
  GPUPROC_UNROLLED
  for (int i = 1; i < kOrder; ++i) product *= m.element[i];
  return product;
}

/// In this order, a GPU needs two instructions.
GPUPROC_HOST_DEVICE float less_power(float value, Complex64 z) {
  return value - z.re * z.re - z.im * z.im;
}

GPUPROC_HOST_DEVICE float determinant(const Matrix<2>& m) {
  return less_power(m.diagonal(0) * m.diagonal(1), m.at(0, 1));
}

/// Computes the determinant by elimination, which keeps its digits beside a bright target; the sum
/// of cofactors does not.
GPUPROC_HOST_DEVICE float determinant(const Matrix<3>& m) {
  const float pivot = m.diagonal(0);
  const Complex64 a = m.at(0, 1);
  const Complex64 b = m.at(0, 2);
  const float second = less_power(pivot * m.diagonal(1), a);
  const float third = less_power(pivot * m.diagonal(2), b);
  const Complex64 shared{m.at(1, 2).re * pivot - a.re * b.re - a.im * b.im,
                         m.at(1, 2).im * pivot - a.re * b.im + a.im * b.re};
#ifdef __CUDA_ARCH__
  float inverse;  // Good to the last place, and a single instruction.
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(pivot));
  return less_power(second * third, shared) * inverse;
#else
  return less_power(second * third, shared) / pivot;
#endif
}

template <class Elements>
GPUPROC_HOST_DEVICE Elements times(Elements m, float factor) {
  GPUPROC_UNROLLED
  for (int e = 0; e < Elements::kElements; ++e) m.element[e] *= factor;
  return m;
}

/// Calls use(a value of the type that holds a matrix of `kind`), which must not be C4.
template <class Use>
void with_matrix_type(MatrixKind kind, const Use& use) {
  if (!is_diagonal(kind)) return kind == MatrixKind::c2 ? use(Matrix<2>()) : use(Matrix<3>());
  if (order_of(kind) == 1) return use(Intensities<1>());
  if (order_of(kind) == 2) return use(Intensities<2>());
  order_of(kind) == 3 ? use(Intensities<3>()) : use(Intensities<4>());
}

}  // namespace gpuproc::polsar
