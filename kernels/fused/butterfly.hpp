#pragma once

#include "kernels/fused/dft_constants.hpp"
#include "kernels/fused/terms.hpp"

/// Small forward DFTs. Every index is a constant once unrolled, so the values stay in registers.
namespace gpuproc::fused {

/// x * exp(-2 pi i K / N). The root's larger component goes into the scale.
template <int K, int N, class Real>
GPUPROC_FUSED Term<Real> rotate(Term<Real> x) {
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
template <class Real>
GPUPROC_FUSED void cross(Term<Real> a, Term<Real> b, Term<Real>& minus, Term<Real>& plus) {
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

/// Each transform(x, y) sets y to the DFT of x, which holds Inputs or Terms.
template <class In, class Real>
GPUPROC_FUSED void transform(const In (&x)[2], Term<Real> (&y)[2]) {
  const SumAndDifference<Real> both = combine(x[0], x[1]);
  y[0] = both.sum;
  y[1] = both.difference;
}

template <class In, class Real>
GPUPROC_FUSED void transform(const In (&x)[4], Term<Real> (&y)[4]) {
  const SumAndDifference<Real> even = combine(x[0], x[2]);
  const SumAndDifference<Real> odd = combine(x[1], x[3]);
  y[0] = even.sum + odd.sum;
  y[2] = even.sum - odd.sum;
  cross(even.difference, odd.difference, y[1], y[3]);
}

template <class In, class Real>
GPUPROC_FUSED void transform(const In (&x)[5], Term<Real> (&y)[5]) {
  constexpr Complex128 kFirst = root_of_unity(4, 5);
  constexpr Complex128 kSecond = root_of_unity(3, 5);
  const Term<Real> first = term_of(x[0]);
  const SumAndDifference<Real> outer = combine(x[1], x[4]);
  const SumAndDifference<Real> inner = combine(x[2], x[3]);
  const Term<Real> sum = outer.sum + inner.sum;
  const Term<Real> centre = first - sum * 0.25;
  const Term<Real> spread = (outer.sum - inner.sum) * ((kFirst.re - kSecond.re) / 2);
  y[0] = first + sum;
  cross(centre + spread, outer.difference * kFirst.im + inner.difference * kSecond.im, y[1], y[4]);
  cross(centre - spread, outer.difference * kSecond.im - inner.difference * kFirst.im, y[2], y[3]);
}

/// The bins k and N - k share their products, as do the samples j and N - j.
template <class In, class Real, int N>
GPUPROC_FUSED void transform_prime(const In (&x)[N], Term<Real> (&y)[N]) {
  constexpr RootsOfUnity<N> kRoots;
  SumAndDifference<Real> pairs[N / 2 + 1];
  const Term<Real> first = term_of(x[0]);
  y[0] = first;
  GPUPROC_UNROLL
  for (int j = 1; j <= N / 2; ++j) {
    pairs[j] = combine(x[N - j], x[j]);
    y[0] = y[0] + pairs[j].sum;
  }
  GPUPROC_UNROLL
  for (int k = 1; k <= N / 2; ++k) {
    Term<Real> cosines = first;
    Term<Real> sines{{}, 0};
    GPUPROC_UNROLL
    for (int j = 1; j <= N / 2; ++j) {
      cosines = cosines + pairs[j].sum * kRoots.values[j * k % N].re;
      sines = sines + pairs[j].difference * kRoots.values[j * k % N].im;
    }
    cross(cosines, sines, y[k], y[N - k]);
  }
}

template <class In, class Real, int N>
GPUPROC_FUSED void transform(const In (&x)[N], Term<Real> (&y)[N]);

/// Rader's convolution. A second forward DFT ends it, which only reverses the bins' order.
template <class In, class Real, int N>
GPUPROC_FUSED void transform_by_rader(const In (&x)[N], Term<Real> (&y)[N]) {
  constexpr RaderTable<N> kTable;
  In ordered[N - 1];
  Term<Real> spectrum[N - 1];
  Term<Real> bins[N - 1];
  for (int i = 0; i < N - 1; ++i) ordered[i] = x[kTable.order[i]];
  transform(ordered, spectrum);
  const Term<Real> first = term_of(x[0]);
  y[0] = first + spectrum[0];
  spectrum[0] = first + spectrum[0] * kTable.spectrum[0].re;
  for (int k = 1; k < N - 1; ++k) {
    const auto [re, im] = kTable.spectrum[k];
    const Term<Real> along = spectrum[k] * re;
    const Term<Real> across = times_i(spectrum[k]) * im;
    spectrum[k] = re * re >= im * im ? along + across : across + along;
  }
  transform(spectrum, bins);
  for (int i = 0; i < N - 1; ++i) y[kTable.order[i]] = bins[i];
}

/// Any other length. Coprime factors need no twiddles (Good and Thomas); others take Cooley and
/// Tukey's.
template <class In, class Real, int N>
GPUPROC_FUSED void transform(const In (&x)[N], Term<Real> (&y)[N]) {
  constexpr int kA = first_factor(N);
  constexpr int kB = N / kA;
  if constexpr (kB == 1 && takes_rader(N)) {
    transform_by_rader(x, y);
  } else if constexpr (kB == 1) {
    transform_prime(x, y);
  } else {
    constexpr bool kCoprime = kB % largest_prime_factor(N) != 0;
    Term<Real> columns[kB][kA];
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
      Term<Real> row[kB];
      Term<Real> bins[kB];
      GPUPROC_UNROLL
      for (int b = 0; b < kB; ++b) row[b] = columns[b][a];
      transform(row, bins);
      GPUPROC_UNROLL
      for (int b = 0; b < kB; ++b) y[a + kA * b] = bins[kCoprime ? (a + kA * b) % kB : b];
    }
  }
}

/// Sets x to the DFT of x[i] * factors[i]; see Dft.
template <int Plain, int Zeros, int N>
GPUPROC_FUSED void dft_of_products(Complex64 (&x)[N], const Complex64 (&factors)[N]) {
  Input<float> inputs[N];
  Term<float> bins[N];
  GPUPROC_UNROLL
  for (int i = 0; i < N; ++i) inputs[i] = {Dft{N, Plain, Zeros}.kind(i), x[i], factors[i]};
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
