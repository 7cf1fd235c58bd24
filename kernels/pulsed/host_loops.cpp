#include "kernels/pulsed/host_loops.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <tuple>

#include "core/vectorise.hpp"
#include "kernels/fused/terms.hpp"

namespace gpuproc {
namespace {

/// Four complex values. The compiler may not reorder a sum, so its lanes are spelled out.
using Lanes = float __attribute__((vector_size(32)));
constexpr Index kLanes = 4;

constexpr float kTailMask[] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1};

template <Index kFactor>
GPUPROC_HOST_DEVICE void add_sums_of(const Complex64* __restrict echo,
                                     const Complex64* __restrict code, Index count,
                                     Complex64* __restrict sums) {
  const Index whole = count / kFactor;
  for (Index block = 0; block < whole; ++block) {
    Complex64 sum = echo[block * kFactor] * code[block * kFactor];
    for (Index i = 1; i < kFactor; ++i)
      sum = sum + echo[block * kFactor + i] * code[block * kFactor + i];
    sums[block].re += sum.re;
    sums[block].im += sum.im;
  }
  for (Index j = whole * kFactor; j < count; ++j) sums[whole] = sums[whole] + echo[j] * code[j];
}

/// Blocks shorter than kLanes are vectorised side by side.
GPUPROC_VECTORISED void add_short_blocks(const Complex64* __restrict echo,
                                         const Complex64* __restrict code, Index count,
                                         Index factor, Complex64* __restrict sums) {
  if (factor == 1) add_sums_of<1>(echo, code, count, sums);
  if (factor == 2) add_sums_of<2>(echo, code, count, sums);
  if (factor == 3) add_sums_of<3>(echo, code, count, sums);
}

/// Several gates at once share the loads of the code and the cost of the loops.
template <int kGates>
GPUPROC_HOST_DEVICE void add_block_sums(const Complex64* samples, const Index* offsets,
                                        const Complex64* code, Index count, Index factor,
                                        Complex64* sums, Index stride) {
  const Complex64* echoes[kGates];
  for (int g = 0; g < kGates; ++g) echoes[g] = samples + offsets[g];
  for (Index j = 0; j < count; ++sums) {
    const Index end = j + factor < count ? j + factor : count;
    Lanes straight[kGates] = {};  // re * re, im * im
    Lanes crossed[kGates] = {};   // re * im, im * re
    const auto add = [&](Index at, const Lanes& b) __attribute__((always_inline)) {
      const Lanes swapped = __builtin_shufflevector(b, b, 1, 0, 3, 2, 5, 4, 7, 6);
      for (int g = 0; g < kGates; ++g) {
        Lanes a;
        std::memcpy(&a, echoes[g] + at, sizeof a);
        straight[g] += a * b;
        crossed[g] += a * swapped;
      }
    };
    Lanes b;
    for (; j + kLanes <= end; j += kLanes) {
      std::memcpy(&b, code + j, sizeof b);
      add(j, b);
    }
    if (j < end) {
      // The rest: the four values that end the block, with those before j set to zero.
      Lanes mask;
      std::memcpy(&mask, kTailMask + 2 * (end - j), sizeof mask);
      std::memcpy(&b, code + end - kLanes, sizeof b);
      add(end - kLanes, b * mask);
      j = end;
    }
    for (int g = 0; g < kGates; ++g) {
      const Lanes pairs =
          __builtin_shufflevector(straight[g], crossed[g], 0, 2, 8, 10, 4, 6, 12, 14) +
          __builtin_shufflevector(-straight[g], crossed[g], 1, 3, 9, 11, 5, 7, 13, 15);
      const auto half = __builtin_shufflevector(pairs, pairs, 0, 1, 2, 3) +
                        __builtin_shufflevector(pairs, pairs, 4, 5, 6, 7);
      sums[g * stride] = sums[g * stride] + Complex64{half[0] + half[1], half[2] + half[3]};
    }
  }
}

/// The decimation is at least kLanes.
GPUPROC_VECTORISED void add_long_blocks(const PulseBatch& batch, Range gates,
                                        const Complex64* samples, const Complex64* code,
                                        Complex64* sums, Index stride) {
  Index gate = gates.begin;
  for (; gate + kGatesAtOnce <= gates.end; gate += kGatesAtOnce, sums += kGatesAtOnce * stride) {
    add_block_sums<kGatesAtOnce>(samples, batch.gate_offsets + gate, code, batch.code_length,
                                 batch.decimation, sums, stride);
  }
  for (; gate < gates.end; ++gate, sums += stride) {
    add_block_sums<1>(samples, batch.gate_offsets + gate, code, batch.code_length, batch.decimation,
                      sums, stride);
  }
}

/// They order as the powers do, and integer maxima vectorise.
GPUPROC_HOST_DEVICE int power_bits(Complex64 bin) {
  return std::bit_cast<int>(power(bin)) & std::numeric_limits<int>::max();
}

GPUPROC_VECTORISED int largest_bits(const Complex64* bins, Index count) {
  int most = 0;
  for (Index k = 0; k < count; ++k) {
    const int bits = power_bits(bins[k]);
    most = bits > most ? bits : most;
  }
  return most;
}

}  // namespace

/// Only the stretch that holds it is searched for its place.
Index strongest_of(const Complex64* values, Index count) {
  const Index stretch = count > 512 ? 128 : 32;
  int most = -1;
  Index place = 0;
  for (Index first = 0; first < count; first += stretch) {
    const int bits = largest_bits(values + first, std::min(stretch, count - first));
    if (bits > most) std::tie(most, place) = std::pair(bits, first);
  }
  while (power_bits(values[place]) != most) ++place;
  return place;
}

GPUPROC_VECTORISED Complex128 inner_product(const Complex64* a, const Complex64* b, Index count) {
  constexpr Index kSets = 4;                   // One sum alone would wait for each addition.
  constexpr Index kRun = 64 * kSets * kLanes;  // Longer sums go on in double precision.
  Complex128 total{};
  Index i = 0;
  while (i + kLanes <= count) {
    Lanes straights[kSets] = {};
    Lanes crosseds[kSets] = {};
    const auto add = [&](Index set) __attribute__((always_inline)) {
      Lanes left;
      Lanes right;
      std::memcpy(&left, a + i, sizeof left);
      std::memcpy(&right, b + i, sizeof right);
      straights[set] += left * right;
      crosseds[set] += left * __builtin_shufflevector(right, right, 1, 0, 3, 2, 5, 4, 7, 6);
      i += kLanes;
    };
    const Index end = std::min(i + kRun, count);
    while (i + kSets * kLanes <= end) {
      GPUPROC_UNROLL
      for (Index set = 0; set < kSets; ++set) add(set);
    }
    while (i + kLanes <= end) add(0);
    const Lanes straight = (straights[0] + straights[1]) + (straights[2] + straights[3]);
    const Lanes crossed = (crosseds[0] + crosseds[1]) + (crosseds[2] + crosseds[3]);
    for (int k = 0; k < 2 * kLanes; k += 2) {
      total = total + Complex128{straight[k] + straight[k + 1], crossed[k + 1] - crossed[k]};
    }
  }
  for (; i < count; ++i) total = total + widened(a[i] * conj(b[i]));
  return total;
}

GPUPROC_VECTORISED double energy_of(const Complex64* samples, Index count) {
  using Doubles = double __attribute__((vector_size(32)));  // Two complex values.
  constexpr Index kSets = 4;
  Doubles sums[kSets] = {};
  Index i = 0;
  const auto add = [&](Index set) __attribute__((always_inline)) {
    const Doubles parts{samples[i].re, samples[i].im, samples[i + 1].re, samples[i + 1].im};
    sums[set] += parts * parts;
    i += 2;
  };
  while (i + 2 * kSets <= count) {
    GPUPROC_UNROLL
    for (Index set = 0; set < kSets; ++set) add(set);
  }
  while (i + 2 <= count) add(0);
  const Doubles sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  return (sum[0] + sum[1]) + (sum[2] + sum[3]) + (i < count ? power(widened(samples[i])) : 0);
}

GPUPROC_VECTORISED void scale_code(Complex64* code, double factor, bool conjugate, Index count) {
  const double imaginary_factor = conjugate ? -factor : factor;
  for (Index j = 0; j < count; ++j) {
    code[j].re = static_cast<float>(code[j].re * factor);
    code[j].im = static_cast<float>(code[j].im * imaginary_factor);
  }
}

GPUPROC_VECTORISED void add_scaled(const Complex64* __restrict values, Complex64 factor,
                                   Index count, Complex64* __restrict sums) {
  if (factor.im == 0) {
    const auto* parts = reinterpret_cast<const float*>(values);
    auto* summed = reinterpret_cast<float*>(sums);
    for (Index i = 0; i < 2 * count; ++i) summed[i] += parts[i] * factor.re;
    return;
  }
  for (Index i = 0; i < count; ++i) {
    const Complex64 term = values[i] * factor;
    sums[i].re += term.re;
    sums[i].im += term.im;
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

GPUPROC_VECTORISED void add_powers(const Complex64* __restrict bins, Index count, double weight,
                                   double* __restrict sums) {
  for (Index k = 0; k < count; ++k) sums[k] += weight * power(bins[k]);
}

GPUPROC_VECTORISED void add_cross_products(const Complex64* __restrict first,
                                           const Complex64* __restrict second, Index count,
                                           double weight, Complex128* __restrict sums) {
  for (Index k = 0; k < count; ++k) {
    const Complex64 product = conj(first[k]) * second[k];
    sums[k].re += weight * product.re;
    sums[k].im += weight * product.im;
  }
}

void add_blocks(const PulseBatch& batch, Range gates, Index pulse, Complex64* blocks,
                Index stride) {
  const Complex64* samples = batch.samples + pulse * batch.sample_stride;
  const Complex64* code = batch.codes + pulse * batch.code_length;
  if (batch.decimation >= kLanes)
    return add_long_blocks(batch, gates, samples, code, blocks, stride);
  for (Index gate = gates.begin; gate < gates.end; ++gate, blocks += stride) {
    add_short_blocks(samples + batch.gate_offsets[gate], code, batch.code_length, batch.decimation,
                     blocks);
  }
}

FftInput product_of(const PulseBatch& batch, Index gate, Index pulse, Complex64* room) {
  if (batch.decimation == 1) {
    return {batch.samples + pulse * batch.sample_stride + batch.gate_offsets[gate],
            batch.code_length, batch.codes + pulse * batch.code_length};
  }
  const Index blocks = divide_up(batch.code_length, batch.decimation);
  std::fill_n(room, blocks, Complex64{});
  add_blocks(batch, {gate, gate + 1}, pulse, room, blocks);
  return {room, blocks};
}

}  // namespace gpuproc
