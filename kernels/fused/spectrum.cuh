#pragma once

#include "kernels/fused/transforms.cuh"

namespace gpuproc::fused {

/// Float sums of more pulses than this would lose precision.
constexpr int kPulsesPerSum = 128;

struct PowerSums {
  Products products;          ///< Of pulse 0 at offset 0.
  const Index* gate_offsets;  ///< If null, the gates' samples lie end to end.
  Index gates;
  Index pulses;
  const float* weights;  ///< As in PulseBatch.
  int weight_stride;
  double* sums;
  /// Blocks from this one on would leave most of the GPU idle in a last wave, so `splits` of them
  /// share one group of gates, each with some of the pulses.
  int first_split_block;
  int splits;
};

template <class Scheme>
__global__ void __launch_bounds__(Scheme::kThreads) sum_power(const PowerSums job) {
  const Member<Scheme> member;
  Range pulses = piece({0, job.pulses}, kPulsesPerSum, blockIdx.y);
  int group = blockIdx.x;
  if (const int extra = group - job.first_split_block; extra >= 0) {
    const int size = pulses.size();
    const int split = extra % job.splits;
    pulses = {pulses.begin + size * split / job.splits,
              pulses.begin + size * (split + 1) / job.splits};
    group = job.first_split_block + extra / job.splits;
  }
  if (pulses.empty()) return;
  // A team past the last gate repeats it, so as to keep step with the block's barriers.
  const Index wanted = Index{group} * Scheme::kTeams + member.team;
  const Index gate = min(wanted, job.gates - 1);
  Products products = job.products;
  products.samples += pulses.begin * products.sample_stride +
                      (job.gate_offsets ? job.gate_offsets[gate] : gate * products.length);
  products.factors += pulses.begin * products.factor_stride;

  const float* weights =
      job.weights ? job.weights + pulses.begin * job.weight_stride + gate : nullptr;
  float sums[Scheme::kRounds][Scheme::kRadix] = {};
  run_transforms<true>(member, products, pulses.size(),
                       [&](int pulse, int round, const Complex64(&x)[Scheme::kRadix]) {
                         const float weight =
                             weights ? __ldg(weights + Index{pulse} * job.weight_stride) : 1;
#pragma unroll
                         for (int r = 0; r < Scheme::kRounds; ++r) {
                           if (r != round)
                             continue;  // A constant index keeps the sums in registers.
#pragma unroll
                           for (int i = 0; i < Scheme::kRadix; ++i) {
                             sums[r][i] = fmaf(weight, power(x[i]), sums[r][i]);
                           }
                         }
                       });

  if (wanted != gate) return;
#pragma unroll
  for (int r = 0; r < Scheme::kRounds; ++r) {
    if (member.pencil(r) >= Scheme::kPencils) break;
    double* total = job.sums + gate * Scheme::kLength + member.pencil(r);
#pragma unroll
    for (int i = 0; i < Scheme::kRadix; ++i) atomicAdd(total + i * Scheme::kPencils, sums[r][i]);
  }
}

template <class Scheme>
void launch_sum_power(PowerSums job, cudaStream_t stream) {
  allow_shared_memory<Scheme>(sum_power<Scheme>);
  int device = 0;
  int multiprocessors = 1;
  int blocks_each = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, sum_power<Scheme>, Scheme::kThreads,
                                                Scheme::kSharedBytes);
  const Index wave = std::max(1, multiprocessors * blocks_each);
  const Index groups = divide_up(job.gates, Scheme::kTeams);
  const Index last_wave = groups % wave;
  const Index most_splits = divide_up(std::min<Index>(job.pulses, kPulsesPerSum), 4);
  job.first_split_block = groups - last_wave;
  job.splits = last_wave == 0 ? 1 : std::min(wave / last_wave, most_splits);
  const dim3 grid(job.first_split_block + last_wave * job.splits,
                  divide_up(job.pulses, kPulsesPerSum));
  sum_power<Scheme><<<grid, Scheme::kThreads, Scheme::kSharedBytes, stream>>>(job);
}

}  // namespace gpuproc::fused
