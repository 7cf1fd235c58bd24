#pragma once

#include "kernels/pulsed/batch.hpp"

/// Reducing peaks and energies over a block of kThreads threads.
namespace gpuproc {

constexpr int kWarp = 32;
constexpr int kThreads = 128;
constexpr int kWarps = kThreads / kWarp;

/// What a block gathers over a row.
struct Tally {
  Peak peak = {-1, 0, 0};
  double energy = 0;
};

/// Only thread 0 gets the result. Between two calls, a block must pass a barrier.
__device__ inline Tally over_block(Tally tally) {
  __shared__ Peak peaks[kWarps];
  __shared__ double energies[kWarps];
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    tally.peak = stronger(tally.peak, {__shfl_xor_sync(~0U, tally.peak.power, distance),
                                       __shfl_xor_sync(~0U, tally.peak.bin, distance),
                                       __shfl_xor_sync(~0U, tally.peak.chirp, distance)});
    tally.energy += __shfl_xor_sync(~0U, tally.energy, distance);
  }
  if (threadIdx.x % kWarp == 0) {
    peaks[threadIdx.x / kWarp] = tally.peak;
    energies[threadIdx.x / kWarp] = tally.energy;
  }
  __syncthreads();
  if (threadIdx.x != 0) return tally;
  for (int warp = 1; warp < kWarps; ++warp) {
    tally.peak = stronger(tally.peak, peaks[warp]);
    tally.energy += energies[warp];
  }
  return tally;
}

}  // namespace gpuproc
