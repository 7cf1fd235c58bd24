#pragma once

#include "kernels/fused/terms.hpp"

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

/// x * exp(-2 pi i K / N). The root's larger component goes into the scale.
template <int K, int N>
GPUPROC_FUSED Term rotate(Term x) {
  constexpr Complex128 kRoot = root_of_unity(K, N);
  if constexpr (K == 0) {
    return x;
  } else if constexpr (4 * K == N) {
    return times_i(x) * -1;
  } else if constexpr (kRoot.re * kRoot.re >= 0.5) {
    return x * kRoot.re + times_i(x) * kRoot.im;
  } else {
    return times_i(x) * kRoot.im + x * kRoot.re;
  }
}

/// Sets `minus` and `plus` to a - i b and a + i b.
GPUPROC_FUSED void cross(Term a, Term b, Term& minus, Term& plus) {
  minus = a - times_i(b);
  plus = a + times_i(b);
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
    for (int k = 0; k < N; ++k) values[k] = root_of_unity(k, N);
  }
  Complex128 values[N]{};
};

/// Each transform(x, y) sets y to the DFT of x, which holds Inputs or Terms.
template <class In>
GPUPROC_FUSED void transform(const In (&x)[2], Term (&y)[2]) {
  const SumAndDifference both = combine(x[0], x[1]);
  y[0] = both.sum;
  y[1] = both.difference;
}

template <class In>
GPUPROC_FUSED void transform(const In (&x)[4], Term (&y)[4]) {
  const SumAndDifference even = combine(x[0], x[2]);
  const SumAndDifference odd = combine(x[1], x[3]);
  y[0] = even.sum + odd.sum;
  y[2] = even.sum - odd.sum;
  cross(even.difference, odd.difference, y[1], y[3]);
}

template <class In>
GPUPROC_FUSED void transform(const In (&x)[5], Term (&y)[5]) {
  constexpr Complex128 kFirst = root_of_unity(4, 5);
  constexpr Complex128 kSecond = root_of_unity(3, 5);
  const Term first = term_of(x[0]);
  const SumAndDifference outer = combine(x[1], x[4]);
  const SumAndDifference inner = combine(x[2], x[3]);
  const Term sum = outer.sum + inner.sum;
  const Term centre = first - sum * 0.25;
  const Term spread = (outer.sum - inner.sum) * ((kFirst.re - kSecond.re) / 2);
  y[0] = first + sum;
  cross(centre + spread, outer.difference * kFirst.im + inner.difference * kSecond.im, y[1], y[4]);
  cross(centre - spread, outer.difference * kSecond.im - inner.difference * kFirst.im, y[2], y[3]);
}

/// The bins k and N - k share their products, as do the samples j and N - j.
template <class In, int N>
GPUPROC_FUSED void transform_prime(const In (&x)[N], Term (&y)[N]) {
  constexpr RootsOfUnity<N> kRoots;
  SumAndDifference pairs[N / 2 + 1];
  const Term first = term_of(x[0]);
  y[0] = first;
  GPUPROC_UNROLL
  for (int j = 1; j <= N / 2; ++j) {
    pairs[j] = combine(x[N - j], x[j]);
    y[0] = y[0] + pairs[j].sum;
  }
  GPUPROC_UNROLL
  for (int k = 1; k <= N / 2; ++k) {
    Term cosines = first;
    Term sines{{0, 0}, 0};
    GPUPROC_UNROLL
    for (int j = 1; j <= N / 2; ++j) {
      cosines = cosines + pairs[j].sum * kRoots.values[j * k % N].re;
      sines = sines + pairs[j].difference * kRoots.values[j * k % N].im;
    }
    cross(cosines, sines, y[k], y[N - k]);
  }
}

/// Any other length. Coprime factors need no twiddles (Good and Thomas); others take Cooley and
/// Tukey's.
template <class In, int N>
GPUPROC_FUSED void transform(const In (&x)[N], Term (&y)[N]) {
  constexpr int kA = first_factor(N);
  constexpr int kB = N / kA;
  if constexpr (kB == 1) {
    transform_prime(x, y);
  } else {
    constexpr bool kCoprime = kB % largest_prime_factor(N) != 0;
    Term columns[kB][kA];
    GPUPROC_UNROLL
    for (int b = 0; b < kB; ++b) {
      In column[kA];
      GPUPROC_UNROLL
      for (int a = 0; a < kA; ++a) column[a] = x[(kB * a + (kCoprime ? kA * b : b)) % N];
      transform(column, columns[b]);
    }
    for_constants<0, kCoprime ? 0 : N>([&]<int I>(Constant<I> /*place*/) {
      columns[I / kA][I % kA] = rotate<(I / kA) * (I % kA), N>(columns[I / kA][I % kA]);
    });
    GPUPROC_UNROLL
    for (int a = 0; a < kA; ++a) {
      Term row[kB];
      Term bins[kB];
      GPUPROC_UNROLL
      for (int b = 0; b < kB; ++b) row[b] = columns[b][a];
      transform(row, bins);
      GPUPROC_UNROLL
      for (int b = 0; b < kB; ++b) y[a + kA * b] = bins[kCoprime ? (a + kA * b) % kB : b];
    }
  }
}

/// Sets x to the DFT of x[i] * factors[i]. The first `Plain` values have no factor, and those from
/// `Zeros` on count as zero.
template <int Plain, int Zeros, int N>
GPUPROC_FUSED void dft_of_products(Complex64 (&x)[N], const Complex64 (&factors)[N]) {
  Input inputs[N];
  Term bins[N];
  GPUPROC_UNROLL
  for (int i = 0; i < N; ++i) {
    using Kind = Input::Kind;
    inputs[i] = {i >= Zeros  ? Kind::zero
                 : i < Plain ? Kind::plain
                             : Kind::product,
                 x[i], factors[i]};
  }
  transform(inputs, bins);
  GPUPROC_UNROLL
  for (int i = 0; i < N; ++i) x[i] = value_of(bins[i]);
}

template <int N>
GPUPROC_FUSED void dft(Complex64 (&x)[N]) {
  dft_of_products<N, N>(x, x);
}

/// Sets powers[k] to w^k, given w and w^4. They follow from w^(k+4) = 2 cos(4 arg w) w^k - w^(k-4).
/// That is half the work of a product, and in steps of four the chains stay too short for its error
/// to grow.
template <int N>
GPUPROC_FUSED void powers_of(Complex64 root, Complex64 fourth_power, Complex64 (&powers)[N]) {
  const Complex64 first[] = {{1, 0}, root, root * root, fourth_power * conj(root), fourth_power};
  const float twice_cosine = 2 * fourth_power.re;
  GPUPROC_UNROLL
  for (int k = 0; k < N; ++k) {
    powers[k] = k <= 4
                    ? first[k]
                    : powers[k - 4] * twice_cosine - (k < 8 ? conj(powers[8 - k]) : powers[k - 8]);
  }
}

/// Multiplies x[k] by w^k, given w and w^4.
template <int N>
GPUPROC_FUSED void twiddle(Complex64 (&x)[N], Complex64 root, Complex64 fourth_power) {
  Complex64 powers[N];
  powers_of(root, fourth_power, powers);
  GPUPROC_UNROLL
  for (int k = 1; k < N; ++k) x[k] = x[k] * powers[k];
}

}  // namespace gpuproc::fused
