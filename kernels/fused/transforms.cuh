#pragma once

#include "kernels/fused/lengths.hpp"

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

/// A thread's place in its block, and its team's shared memory.
template <class Scheme>
struct Member {
  __device__ Member() {
    extern __shared__ float4 shared[];
    team = Scheme::kTeams == 1 ? 0 : threadIdx.x / Scheme::kTeamSize;
    rank = threadIdx.x - team * Scheme::kTeamSize;
    twiddles = reinterpret_cast<Complex64*>(shared);
    cells = twiddles + Scheme::kTwiddles + team * Scheme::kCells;
  }

  /// The line that this thread takes in `round`; there may be none.
  __device__ int line(int round) const { return rank + round * Scheme::kTeamSize; }

  int team;
  int rank;
  Complex64* twiddles;
  Complex64* cells;
};

/// Line t's samples from number `From` on. Padding and missing factors are rare, so they take a
/// rolled loop through the line's own cells, which keeps the kernel small.
template <class Scheme, int From>
__device__ __forceinline__ void load_line(const Products& products, int t, bool plain,
                                          typename Scheme::Line line,
                                          Complex64 (&x)[Scheme::kRadix]) {
  if (plain) {
#pragma unroll
    for (int i = From; i < Scheme::kRadix; ++i) {
      x[i] = load(products.samples + t + i * Scheme::kLines) *
             load(products.factors + t + i * Scheme::kLines);
    }
    return;
  }
#pragma unroll 5
  for (int i = 0; i < Scheme::kRadix; ++i) {
    const int j = t + i * Scheme::kLines;
    const bool inside = j < products.length;
    const Complex64 sample = inside ? load(products.samples + j) : Complex64{0, 0};
    const Complex64 factor =
        inside && products.factors ? load(products.factors + j) : Complex64{1, 0};
    line.first[i * line.stride] = sample * factor;
  }
#pragma unroll
  for (int i = 0; i < Scheme::kRadix; ++i) x[i] = line.first[i * line.stride];
}

/// Runs `count` transforms, the same number in every team of the block, and calls
/// take(n, round, x) with the frequencies of the thread's line of transform n in that round.
template <class Scheme, class Take>
__device__ __forceinline__ void run_transforms(const Member<Scheme>& member, Products products,
                                               int count, const Take& take) {
  for (int i = threadIdx.x; i < Scheme::kTwiddles; i += Scheme::kThreads) {
    const int exponent = Scheme::twiddle_exponent(i);
    const int centred = 2 * exponent > Scheme::kLength ? exponent - Scheme::kLength : exponent;
    Complex64 root;
    sincospif(static_cast<float>(centred * (-2.0 / Scheme::kLength)), &root.im, &root.re);
    member.twiddles[i] = root;
  }
  const bool plain = products.length == Scheme::kLength && products.factors != nullptr;

  for (int n = 0;; ++n) {
    __syncthreads();
#pragma unroll 1
    for (int round = 0; round < Scheme::kRounds; ++round) {
      const int t = member.line(round);
      if (t >= Scheme::kLines) break;
      const auto line = Scheme::line(member.cells, t, n % 2 != 0);
      Complex64 samples[Scheme::kEarly + 1];
      Complex64 factors[Scheme::kEarly + 1];
#pragma unroll
      for (int i = 0; i < Scheme::kEarly; ++i) {
        const bool wanted = plain && n < count;
        samples[i] = wanted ? load(products.samples + t + i * Scheme::kLines) : Complex64{};
        factors[i] = wanted ? load(products.factors + t + i * Scheme::kLines) : Complex64{};
      }
      Complex64 x[Scheme::kRadix];
      if (n > 0) {
        Scheme::last_pass(line, t, member.twiddles, x);
        take(n - 1, round, x);
      }
      if (n < count) {
#pragma unroll
        for (int i = 0; i < Scheme::kEarly; ++i) x[i] = samples[i] * factors[i];
        load_line<Scheme, Scheme::kEarly>(products, t, plain, line, x);
        Scheme::first_pass(x, t, member.twiddles, line);
      }
    }
    if (n == count) return;
    products.samples += products.sample_stride;
    products.factors += products.factor_stride;
    if constexpr (Scheme::kMiddleLines > 0) {
      __syncthreads();
#pragma unroll 1
      for (int u = member.rank; u < Scheme::kMiddleLines; u += Scheme::kTeamSize) {
        Scheme::middle_pass(member.cells, u);
      }
    }
  }
}

/// Lets `kernel` have the scheme's shared memory. A failure shows when it is launched.
template <class Scheme, class Kernel>
void allow_shared_memory(Kernel* kernel) {
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, Scheme::kSharedBytes);
}

}  // namespace gpuproc::fused
