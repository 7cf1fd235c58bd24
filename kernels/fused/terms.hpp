#pragma once

#include "core/complex.hpp"

// NVRTC compiles this file too, and has no standard library. Unlike GPUPROC_HOST_DEVICE, this does
// not force inlining, which would slow the tests' build.
#ifdef __CUDACC__
#define GPUPROC_FUSED __host__ __device__ inline
#else
#define GPUPROC_FUSED inline
#endif

#ifdef __CUDA_ARCH__
#define GPUPROC_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define GPUPROC_UNROLL
#else
#define GPUPROC_UNROLL _Pragma("GCC unroll 16")
#endif

/// What small DFTs compute with, so that nearly every instruction is a fused multiply-add. Once a
/// DFT is unrolled, the compiler knows every scale and kind, and no branch is left. A Real is a
/// float, or stands for one while a DFT is written out (compiled/dft_assembly.cpp).
namespace gpuproc::fused {

/// a * b + c
GPUPROC_FUSED float multiply_add(float a, float b, float c) {
#ifdef __CUDA_ARCH__
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

template <class Real>
GPUPROC_FUSED Complex<Real> multiply_add(Complex<Real> a, Complex<Real> b, Complex<Real> c) {
  return {multiply_add(-a.im, b.im, multiply_add(a.re, b.re, c.re)),
          multiply_add(a.im, b.re, multiply_add(a.re, b.im, c.im))};
}

/// value * scale. A constant factor costs nothing until the next sum, which takes it in its stride.
template <class Real>
struct Term {
  Complex<Real> value;
  double scale = 1;
};

template <class Real>
GPUPROC_FUSED Term<Real> operator*(Term<Real> a, double factor) {
  return {a.value, a.scale * factor};
}

/// Unlike an `if`, this leaves the optimiser no branch, which halves the time to compile a DFT.
template <class Real>
GPUPROC_FUSED Real either(bool first, Real a, Real b) {
  return first ? a : b;
}

/// The sum has the scale of `a`, so put a term without one first. A scale of zero stands for zero.
template <class Real>
GPUPROC_FUSED Term<Real> operator+(Term<Real> a, Term<Real> b) {
  const auto ratio = static_cast<float>(b.scale / a.scale);
  const auto sum = [&](Real x, Real y) {
    return either(a.scale == 0, y, either(b.scale == 0, x, multiply_add(y, ratio, x)));
  };
  return {{sum(a.value.re, b.value.re), sum(a.value.im, b.value.im)},
          either(a.scale == 0, b.scale, a.scale)};
}

template <class Real>
GPUPROC_FUSED Term<Real> operator-(Term<Real> a, Term<Real> b) {
  return a + b * -1;
}
template <class Real>
GPUPROC_FUSED Term<Real> times_i(Term<Real> a) {
  return {{-a.value.im, a.value.re}, a.scale};
}
template <class Real>
GPUPROC_FUSED Term<Real> term_of(Term<Real> a) {
  return a;
}
template <class Real>
GPUPROC_FUSED Complex<Real> value_of(Term<Real> a) {
  const auto scale = static_cast<float>(a.scale);
  return {a.value.re * scale, a.value.im * scale};
}

template <class Real>
struct SumAndDifference {
  Term<Real> sum;
  Term<Real> difference;
};

template <class Real>
GPUPROC_FUSED SumAndDifference<Real> combine(Term<Real> a, Term<Real> b) {
  return {a + b, a - b};
}

enum class InputKind { plain, product, zero };

/// A DFT of x[i] * factors[i]. The first `plain` values have no factor, and those from `zeros` on
/// count as zero.
struct Dft {
  int points;
  int plain;
  int zeros;

  [[nodiscard]] GPUPROC_FUSED constexpr InputKind kind(int i) const {
    return i >= zeros ? InputKind::zero : i < plain ? InputKind::plain : InputKind::product;
  }
  constexpr bool operator==(const Dft&) const = default;
};

/// An input of a DFT, which may still have to be multiplied by a code value or a twiddle.
template <class Real>
struct Input {
  InputKind kind;
  Complex<Real> value;
  Complex<Real> factor;
};

template <class Real>
GPUPROC_FUSED Term<Real> term_of(Input<Real> a) {
  if (a.kind == InputKind::zero) return {{}, 0};
  return {a.kind == InputKind::product ? a.value * a.factor : a.value};
}

/// The product in `b` joins the sum, and the difference is 2 a - sum: six instructions, not eight.
template <class Real>
GPUPROC_FUSED SumAndDifference<Real> combine(Input<Real> a, Input<Real> b) {
  if (b.kind != InputKind::product || a.kind == InputKind::zero) {
    return combine(term_of(a), term_of(b));
  }
  const Complex<Real> first = term_of(a).value;
  const Complex<Real> sum = multiply_add(b.value, b.factor, first);
  return {{sum}, {{multiply_add(first.re, 2, -sum.re), multiply_add(first.im, 2, -sum.im)}}};
}

}  // namespace gpuproc::fused
