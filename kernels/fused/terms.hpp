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
/// DFT is unrolled, the compiler knows every scale and kind, and no branch is left.
namespace gpuproc::fused {

/// a * b + c
GPUPROC_FUSED float multiply_add(float a, float b, float c) {
#ifdef __CUDA_ARCH__
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

GPUPROC_FUSED Complex64 multiply_add(Complex64 a, Complex64 b, Complex64 c) {
  return {multiply_add(-a.im, b.im, multiply_add(a.re, b.re, c.re)),
          multiply_add(a.im, b.re, multiply_add(a.re, b.im, c.im))};
}

/// value * scale. A constant factor costs nothing until the next sum, which takes it in its stride.
struct Term {
  Complex64 value;
  double scale = 1;
};

GPUPROC_FUSED Term operator*(Term a, double factor) { return {a.value, a.scale * factor}; }

/// Unlike an `if`, this leaves the optimiser no branch, which halves the time to compile a DFT.
template <class Real>
GPUPROC_FUSED Real either(bool first, Real a, Real b) {
  return first ? a : b;
}

/// The sum has the scale of `a`, so put a term without one first. A scale of zero stands for zero.
GPUPROC_FUSED Term operator+(Term a, Term b) {
  const auto ratio = static_cast<float>(b.scale / a.scale);
  const auto sum = [&](float x, float y) {
    return either(a.scale == 0, y, either(b.scale == 0, x, multiply_add(y, ratio, x)));
  };
  return {{sum(a.value.re, b.value.re), sum(a.value.im, b.value.im)},
          either(a.scale == 0, b.scale, a.scale)};
}

GPUPROC_FUSED Term operator-(Term a, Term b) { return a + b * -1; }
GPUPROC_FUSED Term times_i(Term a) { return {{-a.value.im, a.value.re}, a.scale}; }
GPUPROC_FUSED Term term_of(Term a) { return a; }
GPUPROC_FUSED Complex64 value_of(Term a) { return a.value * static_cast<float>(a.scale); }

struct SumAndDifference {
  Term sum;
  Term difference;
};

GPUPROC_FUSED SumAndDifference combine(Term a, Term b) { return {a + b, a - b}; }

/// An input of a DFT, which may still have to be multiplied by a code value or a twiddle.
struct Input {
  enum class Kind { plain, product, zero };
  Kind kind;
  Complex64 value;
  Complex64 factor;
};

GPUPROC_FUSED Term term_of(Input a) {
  if (a.kind == Input::Kind::zero) return {{0, 0}, 0};
  return {a.kind == Input::Kind::product ? a.value * a.factor : a.value};
}

/// The product in `b` joins the sum, and the difference is 2 a - sum: six instructions, not eight.
GPUPROC_FUSED SumAndDifference combine(Input a, Input b) {
  if (b.kind != Input::Kind::product || a.kind == Input::Kind::zero) {
    return combine(term_of(a), term_of(b));
  }
  const Complex64 first = term_of(a).value;
  const Complex64 sum = multiply_add(b.value, b.factor, first);
  return {{sum}, {{multiply_add(first.re, 2, -sum.re), multiply_add(first.im, 2, -sum.im)}}};
}

}  // namespace gpuproc::fused
