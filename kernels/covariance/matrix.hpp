#pragma once

#include <limits>
#include <numbers>

#include "core/complex.hpp"

/// Loops over a matrix must vanish, so that its elements are registers.
#if defined(__CUDA_ARCH__)
#define GPUPROC_UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define GPUPROC_UNROLLED
#else
#define GPUPROC_UNROLLED _Pragma("GCC unroll 17")
#endif

namespace gpuproc::polsar {

/// A diagonal matrix is made of intensities alone; its cross terms are unknown.
enum class MatrixKind { c2, c3, t3, c4, diagonal1, diagonal2, diagonal3, diagonal4 };

[[nodiscard]] GPUPROC_HOST_DEVICE constexpr bool is_diagonal(MatrixKind kind) {
  return kind >= MatrixKind::diagonal1;
}

[[nodiscard]] constexpr MatrixKind diagonal_kind(int order) {
  return static_cast<MatrixKind>(static_cast<int>(MatrixKind::diagonal1) + order - 1);
}

[[nodiscard]] GPUPROC_HOST_DEVICE constexpr int order_of(MatrixKind kind) {
  if (is_diagonal(kind)) return static_cast<int>(kind) - static_cast<int>(MatrixKind::c4);
  if (kind == MatrixKind::c2) return 2;
  return kind == MatrixKind::c4 ? 4 : 3;
}

/// The real numbers that hold one matrix.
[[nodiscard]] GPUPROC_HOST_DEVICE constexpr int elements_of(MatrixKind kind) {
  return is_diagonal(kind) ? order_of(kind) : order_of(kind) * order_of(kind);
}

/// Which of those is the power of channel `i`.
[[nodiscard]] GPUPROC_HOST_DEVICE constexpr int diagonal_element(MatrixKind kind, int i) {
  return is_diagonal(kind) ? i : i * (order_of(kind) + 1);
}

constexpr int kMostElements = 16;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kHalfRoot2 = std::numbers::sqrt2_v<float> / 2;

/// A Hermitian matrix as n x n real elements: real parts on and above the diagonal, and the
/// imaginary part of (i, j) at (j, i). It cannot be other than Hermitian.
template <int kOrder>
struct Matrix {
  static constexpr int kElements = kOrder * kOrder;
  float element[kElements];

  [[nodiscard]] GPUPROC_HOST_DEVICE float diagonal(int i) const {
    return element[i * (kOrder + 1)];
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Complex64 at(int i, int j) const {
    if (i == j) return {diagonal(i), 0};
    const float here = element[i * kOrder + j];
    const float mirrored = element[j * kOrder + i];
    return i < j ? Complex64{here, mirrored} : Complex64{mirrored, -here};
  }

  /// Sets an element of the upper triangle, so i <= j.
  GPUPROC_HOST_DEVICE void set(int i, int j, Complex64 value) {
    element[j * kOrder + i] = value.im;
    element[i * kOrder + j] = value.re;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE float span() const {
    float sum = diagonal(0);
    GPUPROC_UNROLLED
    for (int i = 1; i < kOrder; ++i) sum += diagonal(i);
    return sum;
  }

  /// The span, or NaN if any element is not finite.
  [[nodiscard]] GPUPROC_HOST_DEVICE float checked_span() const {
    float zero = 0;
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) zero += 0 * element[e];
    return span() + zero;
  }
};

template <int kOrder>
struct Intensities {
  static constexpr int kElements = kOrder;
  float element[kElements];

  [[nodiscard]] GPUPROC_HOST_DEVICE float span() const {
    float sum = element[0];
    GPUPROC_UNROLLED
    for (int i = 1; i < kOrder; ++i) sum += element[i];
    return sum;
  }
};

/// Whether a pixel with this span may be averaged: it is finite, and not empty.
[[nodiscard]] GPUPROC_HOST_DEVICE bool is_valid(float span) {
  return (span > 0 ? span : kNaN) <= std::numeric_limits<float>::max();
}

/// M[i][j] = k[i] * conj(k[j])
template <int kOrder>
GPUPROC_HOST_DEVICE Matrix<kOrder> outer_product(const Complex64 (&k)[kOrder]) {
  Matrix<kOrder> m;
  GPUPROC_UNROLLED
  for (int i = 0; i < kOrder; ++i) {
    GPUPROC_UNROLLED
    for (int j = 0; j < kOrder; ++j) {
      if (i <= j) m.set(i, j, k[i] * conj(k[j]));
    }
  }
  return m;
}

/// Cancellation can take a power just below zero. NaN stays NaN.
GPUPROC_HOST_DEVICE float non_negative(float value) { return value < 0 ? 0 : value; }

GPUPROC_HOST_DEVICE Matrix<3> t3_of_c3(const Matrix<3>& c) {
  const float mean = (c.diagonal(0) + c.diagonal(2)) / 2;
  Matrix<3> t;
  t.set(0, 0, {non_negative(mean + c.at(0, 2).re), 0});
  t.set(1, 1, {non_negative(mean - c.at(0, 2).re), 0});
  t.set(2, 2, c.at(1, 1));
  t.set(0, 1, {(c.diagonal(0) - c.diagonal(2)) / 2, -c.at(0, 2).im});
  t.set(0, 2, (c.at(0, 1) + c.at(2, 1)) * kHalfRoot2);
  t.set(1, 2, (c.at(0, 1) - c.at(2, 1)) * kHalfRoot2);
  return t;
}

GPUPROC_HOST_DEVICE Matrix<3> c3_of_t3(const Matrix<3>& t) {
  const float mean = (t.diagonal(0) + t.diagonal(1)) / 2;
  Matrix<3> c;
  c.set(0, 0, {non_negative(mean + t.at(0, 1).re), 0});
  c.set(1, 1, t.at(2, 2));
  c.set(2, 2, {non_negative(mean - t.at(0, 1).re), 0});
  c.set(0, 2, {(t.diagonal(0) - t.diagonal(1)) / 2, -t.at(0, 1).im});
  c.set(0, 1, (t.at(0, 2) + t.at(1, 2)) * kHalfRoot2);
  c.set(1, 2, (t.at(2, 0) - t.at(2, 1)) * kHalfRoot2);
  return c;
}

GPUPROC_HOST_DEVICE Matrix<3> c3_of_c4(const Matrix<4>& c4) {
  Matrix<3> c;
  c.set(0, 0, c4.at(0, 0));
  c.set(1, 1, {non_negative((c4.diagonal(1) + c4.diagonal(2)) / 2 + c4.at(1, 2).re), 0});
  c.set(2, 2, c4.at(3, 3));
  c.set(0, 1, (c4.at(0, 1) + c4.at(0, 2)) * kHalfRoot2);
  c.set(0, 2, c4.at(0, 3));
  c.set(1, 2, (c4.at(1, 3) + c4.at(2, 3)) * kHalfRoot2);
  return c;
}

}  // namespace gpuproc::polsar
