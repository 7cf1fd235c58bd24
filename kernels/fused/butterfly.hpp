#pragma once

#include "core/complex.hpp"

// NVRTC compiles this file too, and has no standard library. On the host, forced inlining would
// slow the tests' build.
#ifdef __CUDA_ARCH__
#define GPUPROC_FUSED __host__ __device__ __forceinline__
#define GPUPROC_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define GPUPROC_FUSED __host__ __device__ inline
#define GPUPROC_UNROLL
#else
#define GPUPROC_FUSED inline
#define GPUPROC_UNROLL _Pragma("GCC unroll 16")
#endif

/// Small forward DFTs. Every index is a constant once unrolled, so the values stay in registers.
namespace gpuproc::fused {

constexpr double kPi = 3.141592653589793;  // NOLINT(modernize-use-std-numbers): see above.

/// exp(-2 pi i k / n) for 0 <= k < n, by Taylor's series, as std::cos is not constexpr.
constexpr Complex128 root_of_unity(int k, int n) {
  const double angle = -2 * kPi * (2 * k > n ? k - n : k) / n;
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

template <int Value>
struct Constant {
  static constexpr int kValue = Value;
};

/// Calls visit(Constant<i>()) for i from Begin up to End.
template <int Begin, int End, class Visit>
GPUPROC_FUSED void for_constants(const Visit& visit) {
  if constexpr (Begin + 1 == End) {
    visit(Constant<Begin>());
  } else if constexpr (Begin < End) {
    for_constants<Begin, (Begin + End) / 2>(visit);
    for_constants<(Begin + End) / 2, End>(visit);
  }
}

constexpr int largest_prime_factor(int n) {
  for (int factor = 2; factor * factor <= n; ++factor) {
    while (n % factor == 0 && n > factor) n /= factor;
  }
  return n;
}

/// The length of a composite DFT's first step: coprime to the rest if possible.
constexpr int first_factor(int n) {
  const int prime = largest_prime_factor(n);
  int factor = prime;
  while (n % (factor * prime) == 0) factor *= prime;
  return factor < n ? factor : prime == 2 ? 4 : prime;
}

template <int N>
struct RootsOfUnity {
  constexpr RootsOfUnity() {
    for (int k = 0; k < N; ++k) {
      const Complex128 root = root_of_unity(k, N);
      values[k] = {static_cast<float>(root.re), static_cast<float>(root.im)};
    }
  }
  Complex64 values[N]{};
};

/// The bins k and N - k share their products, as do the samples j and N - j.
template <int N>
GPUPROC_FUSED void prime_dft(Complex64 (&x)[N]) {
  constexpr RootsOfUnity<N> kRoots;
  Complex64 even[N / 2 + 1];
  Complex64 odd[N / 2 + 1];
  const Complex64 first = x[0];
  GPUPROC_UNROLL
  for (int j = 1; j <= N / 2; ++j) {
    even[j] = x[j] + x[N - j];
    odd[j] = x[N - j] - x[j];
    x[0] = x[0] + even[j];
  }
  GPUPROC_UNROLL
  for (int k = 1; k <= N / 2; ++k) {
    Complex64 cosines = first + even[1] * kRoots.values[k].re;
    Complex64 sines = odd[1] * kRoots.values[k].im;
    GPUPROC_UNROLL
    for (int j = 2; j <= N / 2; ++j) {
      cosines = cosines + even[j] * kRoots.values[j * k % N].re;
      sines = sines + odd[j] * kRoots.values[j * k % N].im;
    }
    cross(cosines, sines, x[k], x[N - k]);
  }
}

/// Any other length. Coprime factors need no twiddles (Good and Thomas); others take Cooley and
/// Tukey's.
template <int N>
GPUPROC_FUSED void dft(Complex64 (&x)[N]) {
  constexpr int kA = first_factor(N);
  constexpr int kB = N / kA;
  if constexpr (kB == 1) {
    prime_dft(x);
  } else {
    constexpr bool kCoprime = kB % largest_prime_factor(N) != 0;
    Complex64 columns[kB][kA];
    GPUPROC_UNROLL
    for (int b = 0; b < kB; ++b) {
      GPUPROC_UNROLL
      for (int a = 0; a < kA; ++a) columns[b][a] = x[(kB * a + (kCoprime ? kA * b : b)) % N];
      dft(columns[b]);
    }
    for_constants<0, kCoprime ? 0 : N>([&]<int I>(Constant<I> /*place*/) {
      columns[I / kA][I % kA] = rotate<(I / kA) * (I % kA), N>(columns[I / kA][I % kA]);
    });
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
}

/// Multiplies x[k] by w^k, given w and w^4. The powers follow from w^(k+4) = 2 cos(4 arg w) w^k -
/// w^(k-4). That is half the work of a product, and in steps of four the chains stay too short for
/// its error to grow.
template <int N>
GPUPROC_FUSED void twiddle(Complex64 (&x)[N], Complex64 root, Complex64 fourth_power) {
  Complex64 powers[N + 4] = {{1, 0}, root, root * root, fourth_power * conj(root), fourth_power};
  const float twice_cosine = 2 * fourth_power.re;
  GPUPROC_UNROLL
  for (int k = 1; k < N; ++k) {
    if (k > 4) {
      powers[k] = powers[k - 4] * twice_cosine - (k < 8 ? conj(powers[8 - k]) : powers[k - 8]);
    }
    x[k] = x[k] * powers[k];
  }
}

}  // namespace gpuproc::fused
