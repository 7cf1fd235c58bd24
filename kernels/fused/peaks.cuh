#pragma once

#include "kernels/fused/transforms.cuh"
#include "kernels/pulsed/batch.hpp"

namespace gpuproc::fused {

/// The stronger; of equals, the first in the order of chirps and then lines.
__device__ __forceinline__ Peak better(Peak a, Peak b) {
  const bool earlier = b.chirp < a.chirp || (b.chirp == a.chirp && b.line < a.line);
  return b.power > a.power || (b.power == a.power && earlier) ? b : a;
}

template <class Scheme>
__global__ void __launch_bounds__(Scheme::kThreads)
    find_peaks(const Complex64* series, Index rows, const Complex64* chirps, int chirp_count,
               Peak* peaks) {
  const Member<Scheme> member;
  // A team past the last row repeats it, so as to keep step with the block's barriers.
  const Index wanted = Index{blockIdx.x} * Scheme::kTeams + member.team;
  const Index row = min(wanted, rows - 1);
  Peak best{-1, 0, 0};
  run_transforms<false>(
      member, {series + row * Scheme::kLength, 0, chirps, Scheme::kLength, Scheme::kLength},
      chirp_count, [&](int chirp, int round, const Complex64(&x)[Scheme::kRadix]) {
        float powers[Scheme::kRadix];
        float strongest = -1;
#pragma unroll
        for (int i = 0; i < Scheme::kRadix; ++i) {
          powers[i] = power(x[i]);
          strongest = fmaxf(strongest, powers[i]);
        }
        if (strongest <= best.power) return;
        int place = 0;
#pragma unroll
        for (int i = Scheme::kRadix - 1; i >= 0; --i) {
          if (powers[i] == strongest) place = i;
        }
        best = {strongest, member.line(round) + place * Scheme::kLines, chirp};
      });

  // The cube is free now, and holds the team's candidates while they are thinned by eights.
  Peak* candidates = reinterpret_cast<Peak*>(member.cells);
#pragma unroll
  for (int count = Scheme::kTeamSize; count > 1; count = (count + 7) / 8) {
    const int left = (count + 7) / 8;
    __syncthreads();
    if (member.rank < count) candidates[member.rank] = best;
    __syncthreads();
    if (member.rank >= left) continue;
    for (int i = member.rank + left; i < count; i += left) best = better(best, candidates[i]);
  }
  if (member.rank == 0 && wanted == row) peaks[row] = best;
}

template <class Scheme>
void launch_find_peaks(const Complex64* series, Index rows, const Complex64* chirps,
                       Index chirp_count, Peak* peaks, cudaStream_t stream) {
  allow_shared_memory<Scheme>(find_peaks<Scheme>);
  find_peaks<Scheme>
      <<<divide_up(rows, Scheme::kTeams), Scheme::kThreads, Scheme::kSharedBytes, stream>>>(
          series, rows, chirps, chirp_count, peaks);
}

}  // namespace gpuproc::fused
