#pragma once

#include <numbers>
#include <numeric>
#include <utility>

#include "core/complex.hpp"

// The host runs this code only in tests, where forced inlining would only slow the build.
#ifdef __CUDA_ARCH__
#define GPUPROC_FUSED __host__ __device__ __forceinline__
#define GPUPROC_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define GPUPROC_FUSED __host__ __device__ inline
#define GPUPROC_UNROLL
#else
#define GPUPROC_FUSED inline
#define GPUPROC_UNROLL
#endif

/// Small forward DFTs. Every index is a constant once unrolled, so the values stay in registers.
namespace gpuproc::fused {

/// exp(-2 pi i k / n) for 0 <= k < n, by Taylor's series, as std::cos is not constexpr.
constexpr Complex128 root_of_unity(int k, int n) {
  const double angle = -2 * std::numbers::pi * (2 * k > n ? k - n : k) / n;
  Complex128 sum{0, 0};
  Complex128 term{1, 0};
  for (int order = 1; order < 32; ++order) {
    sum = sum + term;
    term = term * Complex128{0, angle / order};
  }
  return sum;
}

/// x * exp(-2 pi i K / N). The larger component is factored out, so that its product can fuse
/// with the addition that follows.
template <int K, int N>
GPUPROC_FUSED Complex64 rotate(Complex64 x) {
  constexpr Complex128 kRoot = root_of_unity(K, N);
  if constexpr (K == 0) {
    return x;
  } else if constexpr (4 * K == N) {
    return {x.im, -x.re};
  } else if constexpr (kRoot.re * kRoot.re >= 0.5) {
    constexpr auto kTangent = static_cast<float>(kRoot.im / kRoot.re);
    return Complex64{x.re - kTangent * x.im, x.im + kTangent * x.re} * static_cast<float>(kRoot.re);
  } else {
    constexpr auto kCotangent = static_cast<float>(kRoot.re / kRoot.im);
    return Complex64{kCotangent * x.re - x.im, kCotangent * x.im + x.re} *
           static_cast<float>(kRoot.im);
  }
}

/// Sets `minus` and `plus` to a - i b and a + i b.
GPUPROC_FUSED void cross(Complex64 a, Complex64 b, Complex64& minus, Complex64& plus) {
  minus = {a.re + b.im, a.im - b.re};
  plus = {a.re - b.im, a.im + b.re};
}

GPUPROC_FUSED void dft(Complex64 (&x)[2]) {
  const Complex64 difference = x[0] - x[1];
  x[0] = x[0] + x[1];
  x[1] = difference;
}

GPUPROC_FUSED void dft(Complex64 (&x)[4]) {
  const Complex64 even = x[0] + x[2];
  const Complex64 odd = x[1] + x[3];
  cross(x[0] - x[2], x[1] - x[3], x[1], x[3]);
  x[0] = even + odd;
  x[2] = even - odd;
}

/// Arranged for 32 fused multiply-adds.
GPUPROC_FUSED void dft(Complex64 (&x)[5]) {
  constexpr float kCosines = 0.5590169943749475F;  // (cos 72° - cos 144°) / 2
  constexpr float kSine = 0.9510565162951535F;     // sin 72°
  constexpr float kSines = 0.6180339887498949F;    // sin 144° / sin 72°
  const Complex64 outer = x[1] + x[4];
  const Complex64 inner = x[2] + x[3];
  const Complex64 outer_odd = x[1] - x[4];
  const Complex64 inner_odd = x[2] - x[3];
  const Complex64 sum = outer + inner;
  const Complex64 centre = x[0] - sum * 0.25F;
  const Complex64 spread = (outer - inner) * kCosines;
  x[0] = x[0] + sum;
  cross(centre + spread, (outer_odd + inner_odd * kSines) * kSine, x[1], x[4]);
  cross(centre - spread, (outer_odd * kSines - inner_odd) * kSine, x[2], x[3]);
}

template <int A, int B, int... I>
GPUPROC_FUSED void rotate_all(Complex64 (&x)[B][A], std::integer_sequence<int, I...> /*all*/) {
  ((x[I / A][I % A] = rotate<(I / A) * (I % A), A * B>(x[I / A][I % A])), ...);
}

/// A composite length A * B. Coprime factors need no twiddles (Good and Thomas); others take
/// Cooley and Tukey's.
template <int N>
GPUPROC_FUSED void dft(Complex64 (&x)[N]) {
  constexpr int kA = N % 5 == 0 ? 5 : 4;
  constexpr int kB = N / kA;
  constexpr bool kCoprime = std::gcd(kA, kB) == 1;
  static_assert(kA * kB == N && kB > 1);

  Complex64 columns[kB][kA];
  GPUPROC_UNROLL
  for (int b = 0; b < kB; ++b) {
    GPUPROC_UNROLL
    for (int a = 0; a < kA; ++a) columns[b][a] = x[(kB * a + (kCoprime ? kA * b : b)) % N];
    dft(columns[b]);
  }
  if constexpr (!kCoprime) rotate_all(columns, std::make_integer_sequence<int, N>());
  GPUPROC_UNROLL
  for (int a = 0; a < kA; ++a) {
    Complex64 row[kB];
    GPUPROC_UNROLL
    for (int b = 0; b < kB; ++b) row[b] = columns[b][a];
    dft(row);
    GPUPROC_UNROLL
    for (int b = 0; b < kB; ++b) x[a + kA * b] = row[kCoprime ? (a + kA * b) % kB : b];
  }
}

}  // namespace gpuproc::fused
