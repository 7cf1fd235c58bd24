#pragma once

#include "kernels/fused/transforms.cuh"
#include "kernels/pulsed/batch.hpp"

namespace gpuproc::fused {

struct Candidate {
  Peak peak;
  float power_sum;  ///< Over the bins of the first chirp.
};

template <class Scheme>
__global__ void __launch_bounds__(Scheme::kThreads)
    find_peaks(const Complex64* series, Index rows, const Complex64* chirps, int chirp_count,
               BinWindow window, Peak* peaks, float* energies) {
  const Member<Scheme> member;
  // A team past the last row repeats it, so as to keep step with the block's barriers.
  const Index wanted = Index{blockIdx.x} * Scheme::kTeams + member.team;
  const Index row = min(wanted, rows - 1);
  Candidate best{kNoPeak, 0};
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
        if (chirp == 0) {
#pragma unroll
          for (int i = 0; i < Scheme::kRadix; ++i) best.power_sum += powers[i];
        }
        if (strongest <= best.peak.power) return;
        if (window.count < Scheme::kLength) {
          strongest = -1;
#pragma unroll
          for (int i = 0; i < Scheme::kRadix; ++i) {
            const int bin = member.pencil(round) + i * Scheme::kPencils;
            if (window.place_of(bin, Scheme::kLength) >= window.count) powers[i] = -1;
            strongest = fmaxf(strongest, powers[i]);
          }
          if (strongest <= best.peak.power) return;
        }
        int place = 0;
#pragma unroll
        for (int i = Scheme::kRadix - 1; i >= 0; --i) {
          if (powers[i] == strongest) place = i;
        }
        best.peak = {strongest, member.pencil(round) + place * Scheme::kPencils, chirp};
      });

  // The cube is free now, and holds the team's candidates while they are thinned by eights.
  auto* candidates = reinterpret_cast<Candidate*>(member.cells);
#pragma unroll
  for (int count = Scheme::kTeamSize; count > 1; count = (count + 7) / 8) {
    const int left = (count + 7) / 8;
    __syncthreads();
    if (member.rank < count) candidates[member.rank] = best;
    __syncthreads();
    if (member.rank >= left) continue;
    for (int i = member.rank + left; i < count; i += left) {
      best = {stronger(best.peak, candidates[i].peak), best.power_sum + candidates[i].power_sum};
    }
  }
  if (member.rank != 0 || wanted != row) return;
  peaks[row] = best.peak;
  energies[row] = best.power_sum / Scheme::kLength;  // Parseval's theorem.
}

template <class Scheme>
void launch_find_peaks(const Complex64* series, Index rows, const Complex64* chirps,
                       Index chirp_count, BinWindow window, Peak* peaks, float* energies,
                       cudaStream_t stream) {
  allow_shared_memory<Scheme>(find_peaks<Scheme>);
  find_peaks<Scheme>
      <<<divide_up(rows, Scheme::kTeams), Scheme::kThreads, Scheme::kSharedBytes, stream>>>(
          series, rows, chirps, chirp_count, window, peaks, energies);
}

}  // namespace gpuproc::fused
