#include "kernels/classify/kernel.hpp"
#include "kernels/common/team.cuh"

namespace gpuproc::polsar {
namespace {

constexpr int kThreads = 64;
/// A thread loads this many pixels before it uses any, as so few threads fit on a processor.
constexpr int kAtOnce = 8;

/// A block takes a tile. Each thread has its own sums in shared memory: atomic additions would be
/// slow, and their order would vary.
template <bool kSums>
__global__ void __launch_bounds__(kThreads)
    classify(const __grid_constant__ ClassifyKernel kernel, const int used_sums) {
  extern __shared__ float sums[][kThreads];
  const int thread = threadIdx.x;
  for (int i = 0; i < used_sums; ++i) sums[i][thread] = 0;
  const Index end = min((blockIdx.x + 1) * kTilePixels, kernel.count);
  for (Index first = blockIdx.x * kTilePixels + thread; first < end; first += kAtOnce * kThreads) {
    Matrix<3> t3[kAtOnce];
    int seed[kAtOnce];
    int nearest[kAtOnce];
    float least[kAtOnce];
#pragma unroll
    for (int p = 0; p < kAtOnce; ++p) {
      const Index pixel = min(first + p * kThreads, end - 1);
      t3[p] = kernel.matrix(pixel);
      seed[p] = kernel.seeds[pixel];
      nearest[p] = kernel.centres.label[0];
      least[p] = INFINITY;
    }
    for (int centre = 0; centre < kernel.centres.count; ++centre) {
#pragma unroll
      for (int p = 0; p < kAtOnce; ++p) {
        const float distance = kernel.centres.distance(centre, t3[p]);
        nearest[p] = distance < least[p] ? kernel.centres.label[centre] : nearest[p];
        least[p] = fminf(distance, least[p]);
      }
    }
#pragma unroll
    for (int p = 0; p < kAtOnce; ++p) {
      const int label = kernel.label_of(seed[p], nearest[p]);
      if (first + p * kThreads >= end) break;
      if constexpr (!kSums) {
        kernel.labels[first + p * kThreads] = label;
      } else if (label > 0) {
#pragma unroll
        for (int e = 0; e < kClassSums; ++e) {
          sums[(label - 1) * kClassSums + e][thread] += e < 9 ? t3[p].element[e] : 1;
        }
      }
    }
  }
  if constexpr (kSums) {
    __syncthreads();
    for (int i = thread; i < kMostClasses * kClassSums; i += kThreads) {
      double total = 0;
      // Each starts at its own column, so that they read different banks.
      for (int j = 0; i < used_sums && j < kThreads; ++j) total += sums[i][(j + thread) % kThreads];
      kernel.sums[Index{blockIdx.x} * kMostClasses * kClassSums + i] = total;
    }
  }
}

}  // namespace

void run_on_cuda(const ClassifyKernel& kernel, CUstream_st* stream) {
  // With fewer labels, more blocks fit on a processor.
  const Centres& centres = kernel.centres;
  const int labels =
      centres.count == 0 ? 9 : centres.label[centres.count - 1] + (kernel.split ? 8 : 0);
  const int used_sums = kernel.sums != nullptr ? labels * kClassSums : 0;
  auto* run = kernel.sums != nullptr ? classify<true> : classify<false>;
  run<<<divide_up(kernel.count, kTilePixels), kThreads, used_sums * kThreads * sizeof(float),
        stream>>>(kernel, used_sums);
}

}  // namespace gpuproc::polsar

template void gpuproc::run_on_cuda(const polsar::SeedKernel&, CUstream_st*);
