#include "kernels/pulsed/host_loops.hpp"

#include <cmath>
#include <cstring>

#include "core/vectorise.hpp"

namespace gpuproc {
namespace {

/// Four complex values. The compiler may not reorder a sum, so its lanes are spelled out.
using Lanes = float __attribute__((vector_size(32)));
constexpr Index kLanes = 4;

GPUPROC_VECTORISED void add_products(const Complex64* __restrict echo,
                                     const Complex64* __restrict code, Index count,
                                     Complex64* __restrict sums) {
  for (Index j = 0; j < count; ++j) {
    const Complex64 product = echo[j] * code[j];
    sums[j].re += product.re;
    sums[j].im += product.im;
  }
}

GPUPROC_VECTORISED void add_block_sums(const Complex64* __restrict echo,
                                       const Complex64* __restrict code, Index count, Index factor,
                                       Complex64* __restrict sums) {
  for (Index j = 0; j < count; ++sums) {
    const Index end = std::min(count, j + factor);
    Lanes straight{};  // re * re, im * im
    Lanes crossed{};   // re * im, im * re
    for (; j + kLanes <= end; j += kLanes) {
      Lanes a;
      Lanes b;
      std::memcpy(&a, echo + j, sizeof a);
      std::memcpy(&b, code + j, sizeof b);
      straight += a * b;
      crossed += a * __builtin_shufflevector(b, b, 1, 0, 3, 2, 5, 4, 7, 6);
    }
    const Lanes products = __builtin_shufflevector(straight, crossed, 0, 2, 8, 10, 4, 6, 12, 14) +
                           __builtin_shufflevector(-straight, crossed, 1, 3, 9, 11, 5, 7, 13, 15);
    const auto half = __builtin_shufflevector(products, products, 0, 1, 2, 3) +
                      __builtin_shufflevector(products, products, 4, 5, 6, 7);
    Complex64 sum{half[0] + half[1], half[2] + half[3]};
    // A bound that the compiler can see keeps it from vectorising this short tail.
    for (Index left = 1; left < kLanes && j < end; ++left, ++j) sum = sum + echo[j] * code[j];
    *sums = *sums + sum;
  }
}

}  // namespace

GPUPROC_VECTORISED bool all_finite(const Complex64* samples, Index count) {
  const auto* parts = reinterpret_cast<const float*>(samples);
  int finite = 1;
  for (Index i = 0; i < 2 * count; ++i) {
    finite &= static_cast<int>(std::abs(parts[i]) <= std::numeric_limits<float>::max());
  }
  return finite != 0;
}

GPUPROC_VECTORISED double energy_of(const Complex64* samples, Index count) {
  constexpr Index kSums = 32;
  const auto* parts = reinterpret_cast<const float*>(samples);
  double sums[kSums] = {};
  Index i = 0;
  for (; i + kSums <= 2 * count; i += kSums) {
    for (Index k = 0; k < kSums; ++k) sums[k] += double{parts[i + k]} * parts[i + k];
  }
  double total = 0;
  for (; i < 2 * count; ++i) total += double{parts[i]} * parts[i];
  for (const double sum : sums) total += sum;
  return total;
}

GPUPROC_VECTORISED void apply_window(Complex64* __restrict code, const float* __restrict window,
                                     Index count) {
  for (Index j = 0; j < count; ++j) {
    code[j].re *= window[j];
    code[j].im *= window[j];
  }
}

GPUPROC_VECTORISED void scale_code(Complex64* code, double factor, bool conjugate, Index count) {
  const double imaginary_factor = conjugate ? -factor : factor;
  for (Index j = 0; j < count; ++j) {
    code[j].re = static_cast<float>(code[j].re * factor);
    code[j].im = static_cast<float>(code[j].im * imaginary_factor);
  }
}

GPUPROC_VECTORISED void multiply_series(const Complex64* __restrict a,
                                        const Complex64* __restrict b, Index count,
                                        Complex64* __restrict products) {
  for (Index j = 0; j < count; ++j) {
    const Complex64 product = a[j] * b[j];
    products[j].re = product.re;
    products[j].im = product.im;
  }
}

void add_blocks(const PulseBatch& batch, Index gate, Index pulse, Complex64* blocks) {
  const Complex64* echo = batch.samples + pulse * batch.sample_stride + batch.gate_offsets[gate];
  const Complex64* code = batch.codes + pulse * batch.code_length;
  if (batch.decimation == 1) {
    add_products(echo, code, batch.code_length, blocks);
  } else {
    add_block_sums(echo, code, batch.code_length, batch.decimation, blocks);
  }
}

}  // namespace gpuproc
