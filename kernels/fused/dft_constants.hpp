#pragma once

#include "core/complex.hpp"

/// What is known of a small DFT before it runs: its factors and its roots of unity.
namespace gpuproc::fused {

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

/// Whether a prime's DFT takes fewer instructions by way of two DFTs of one point less.
constexpr bool takes_rader(int prime) {
  return prime >= 29 && largest_prime_factor(prime - 1) <= 13;
}

constexpr double kPi = 3.141592653589793;  // NOLINT(modernize-use-std-numbers): NVRTC lacks them.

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

template <int N>
struct RootsOfUnity {
  constexpr RootsOfUnity() {
    for (int k = 0; k < N; ++k) values[k] = root_of_unity(k, N);
  }
  Complex128 values[N]{};
};

/// With values and bins in the order of a primitive root's powers, a prime's DFT is a cyclic
/// convolution with its roots of unity.
template <int N>
struct RaderTable {
  constexpr RaderTable() {
    for (int root = 2, count = 0; count < N - 1; ++root) {
      count = 1;
      for (int power = root; power != 1; power = power * root % N) order[count++] = power;
    }
    const RootsOfUnity<N> roots;
    const RootsOfUnity<N - 1> steps;
    for (int k = 0; k < N - 1; ++k) {
      for (int m = 0; m < N - 1; ++m) {
        spectrum[k] = spectrum[k] + roots.values[order[m]] * conj(steps.values[k * m % (N - 1)]);
      }
      spectrum[k] = spectrum[k] * (1.0 / (N - 1));
    }
  }
  int order[N - 1]{1};
  Complex128 spectrum[N - 1]{};  ///< The inverse DFT of the roots in that order.
};

}  // namespace gpuproc::fused
