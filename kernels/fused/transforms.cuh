#pragma once

#include "kernels/fused/lengths.hpp"
#include "kernels/fused/products.cuh"

namespace gpuproc::fused {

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

  /// The pencil that this thread takes in `round`; there may be none.
  __device__ int pencil(int round) const { return rank + round * Scheme::kTeamSize; }

  int team;
  int rank;
  Complex64* twiddles;
  Complex64* cells;
};

template <class Scheme>
__device__ __forceinline__ void fill_twiddles(Complex64* twiddles) {
  for (int i = threadIdx.x; i < Scheme::kTwiddles; i += Scheme::kThreads) {
    const int exponent = Scheme::twiddle_exponent(i);
    const int centred = 2 * exponent > Scheme::kLength ? exponent - Scheme::kLength : exponent;
    Complex64 root;
    sincospif(static_cast<float>(centred * (-2.0 / Scheme::kLength)), &root.im, &root.re);
    twiddles[i] = root;
  }
}

/// A team's run of `count` transforms, the same number in every team of the block. It calls
/// take(n, round, x) with the frequencies of the thread's pencil of transform n in that round.
/// Unless `MayPad`, the products have factors and the transform's full length.
template <class Scheme, bool MayPad, class Take>
class Transforms {
 public:
  __device__ Transforms(const Member<Scheme>& member, Products products, int count, Take take)
      : member_(member), products_(products), count_(count), take_(take) {}

  __device__ __forceinline__ void run() {
    fill_twiddles<Scheme>(member_.twiddles);
    for (int n = 0;; ++n) {
      __syncthreads();
      if constexpr (Scheme::kAhead > 0) {
        if (n == 1 && whole()) stream(n);
      }
      turn(n);
      if (n == count_) return;
      middle_pass(n);
    }
  }

 private:
  using Values = Complex64[Scheme::kRadix];

  __device__ __forceinline__ bool whole() const {
    return !MayPad || (products_.length == Scheme::kLength && products_.factors != nullptr);
  }

  /// Ends transform n - 1, if there is one, and begins transform n, if there is one.
  __device__ __forceinline__ void turn(int n) {
#pragma unroll 1
    for (int round = 0; round < Scheme::kRounds; ++round) {
      const int t = member_.pencil(round);
      if (t >= Scheme::kPencils) break;
      const auto pencil = Scheme::pencil(member_.cells, t, n % 2 != 0);
      Values x;
      if (n > 0) {
        Scheme::read(pencil, x);
        Scheme::last_pass(x, t, member_.twiddles);
        take_(n - 1, round, x);
      }
      if (n == count_) continue;
      if (whole()) {
        Loads<Scheme, 0, Scheme::kRadix> loads;
        loads.start(products_.samples + t, products_.factors + t);
        loads.multiply_into(x);
      } else {
        load_padded<Scheme>(products_, t, x);
      }
      Scheme::first_pass(x, t, member_.twiddles, pencil);
    }
  }

  __device__ __forceinline__ void middle_pass(int n) {
    if constexpr (Scheme::kTeams == 1) prefetch_slice(products_, count_ - n);
    products_.samples += products_.sample_stride;
    products_.factors += products_.factor_stride;
    if constexpr (Scheme::kMiddlePencils > 0) {
      __syncthreads();
#pragma unroll 1
      for (int u = member_.rank; u < Scheme::kMiddlePencils; u += Scheme::kTeamSize) {
        Scheme::middle_pass(member_.cells, u);
      }
    }
  }

  /// All turns that both end and begin a transform. The longest transforms leave room for only
  /// eight warps, too few to hide each other's loads, so each thread loads while it computes.
  __device__ __forceinline__ void stream(int& n) {
    if (n == count_) return;
    Loads<Scheme, 0, Scheme::kAhead> ahead;
    ahead.start(products_.samples + member_.rank, products_.factors + member_.rank);
    for (; n < count_; ++n) {
      // Two copies, so that every stride is a constant.
      n % 2 != 0 ? streaming_turn<true>(n, ahead) : streaming_turn<false>(n, ahead);
      middle_pass(n);
      __syncthreads();
    }
  }

  template <bool Flipped>
  __device__ __forceinline__ void streaming_turn(int n, Loads<Scheme, 0, Scheme::kAhead>& ahead) {
    constexpr int kLoaded = Scheme::kAhead + Scheme::kEarly;
#pragma unroll 1
    for (int round = 0; round < Scheme::kRounds; ++round) {
      const int t = member_.pencil(round);
      if (t >= Scheme::kPencils) break;
      const auto pencil = Scheme::pencil(member_.cells, t, Flipped);
      Values old;
      Values x;
      Loads<Scheme, Scheme::kAhead, Scheme::kEarly> early;
      Loads<Scheme, kLoaded, Scheme::kRadix - kLoaded> rest;
      Scheme::read(pencil, old);
      ahead.multiply_into(x);
      early.start(products_.samples + t, products_.factors + t);
      Scheme::last_pass(old, t, member_.twiddles);
      take_(n - 1, round, old);
      rest.start(products_.samples + t, products_.factors + t);
      early.multiply_into(x);
      rest.multiply_into(x);
      const bool wraps = t + Scheme::kTeamSize >= Scheme::kPencils;
      const int next = wraps ? member_.rank : t + Scheme::kTeamSize;
      const int step = wraps && n + 1 < count_ ? 1 : 0;
      ahead.start(products_.samples + step * products_.sample_stride + next,
                  products_.factors + step * products_.factor_stride + next);
      Scheme::first_pass(x, t, member_.twiddles, pencil);
    }
  }

  const Member<Scheme>& member_;
  Products products_;
  int count_;
  Take take_;
};

template <bool MayPad, class Scheme, class Take>
__device__ __forceinline__ void run_transforms(const Member<Scheme>& member, Products products,
                                               int count, const Take& take) {
  Transforms<Scheme, MayPad, Take>(member, products, count, take).run();
}

/// Lets `kernel` have the scheme's shared memory. A failure shows when it is launched.
template <class Scheme, class Kernel>
void allow_shared_memory(Kernel* kernel) {
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, Scheme::kSharedBytes);
}

}  // namespace gpuproc::fused
