#pragma once

#include "core/complex.hpp"
#include "core/index.hpp"

namespace gpuproc::fused {

/// The inputs of a team's transforms: number n is of samples[j] * factors[j] for j below `length`,
/// then zeros, with both pointers moved on by n strides. Null factors are all one.
struct Products {
  const Complex64* samples;
  Index sample_stride;
  const Complex64* factors;
  Index factor_stride;
  int length;
};

__device__ __forceinline__ Complex64 load(const Complex64* address) {
  const float2 value = __ldg(reinterpret_cast<const float2*>(address));
  return {value.x, value.y};
}

/// Inputs number `From` to `From + Count` of a pencil, on their way from memory to registers.
template <class Scheme, int From, int Count>
struct Loads {
  Complex64 samples[Count + 1];
  Complex64 factors[Count + 1];

  __device__ __forceinline__ void start(const Complex64* first_sample,
                                        const Complex64* first_factor) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      samples[i] = load(first_sample + (From + i) * Scheme::kPencils);
      factors[i] = load(first_factor + (From + i) * Scheme::kPencils);
    }
  }

  __device__ __forceinline__ void multiply_into(Complex64 (&x)[Scheme::kRadix]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) x[From + i] = samples[i] * factors[i];
  }
};

/// Selects instead of branching, so that the loads are still all in flight together.
template <class Scheme>
__device__ __forceinline__ void load_padded(const Products& products, int t,
                                            Complex64 (&x)[Scheme::kRadix]) {
  const Complex64* factors = products.factors ? products.factors : products.samples;
#pragma unroll
  for (int i = 0; i < Scheme::kRadix; ++i) {
    const int j = min(t + i * Scheme::kPencils, products.length - 1);
    const Complex64 sample = load(products.samples + j);
    const Complex64 product = sample * load(factors + j);
    const float inside = j == t + i * Scheme::kPencils ? 1 : 0;
    x[i] = Complex64{products.factors ? product.re : sample.re,
                     products.factors ? product.im : sample.im} *
           inside;
  }
}

/// Blocks that run together read much the same inputs. Each asks L2 for a slice of those that come
/// later, so that none of them has to wait for device memory.
__device__ __forceinline__ void prefetch_slice(const Products& products, int transforms_left) {
  constexpr int kAhead = 2;
  constexpr int kSlices = 31;
  constexpr int kValuesPerCacheLine = 16;
  const int j = (threadIdx.x * kSlices + blockIdx.x % kSlices) * kValuesPerCacheLine;
  if (transforms_left <= kAhead || j >= products.length || !products.factors) return;
  asm volatile(
      "prefetch.global.L2 [%0];" ::"l"(products.samples + kAhead * products.sample_stride + j));
  asm volatile(
      "prefetch.global.L2 [%0];" ::"l"(products.factors + kAhead * products.factor_stride + j));
}

}  // namespace gpuproc::fused
