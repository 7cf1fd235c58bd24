#include "kernels/common/grid.cuh"
#include "kernels/common/team.cuh"
#include "kernels/pulsed/transformed_tiles.cuh"
#include "kernels/spectrum/cross.hpp"

namespace gpuproc {
namespace {

/// A thread takes one bin of the pairs between two groups of so many channels, in registers.
constexpr int kGroup = 4;

/// Adds a tile whose bins are (pulses, gates, channels, nfft). A row is one gate and two groups.
struct AddCrossCell {
  PulseBatch batch;
  Index channels;
  const Complex64* bins;
  View<Complex128, 3> sums;
  Range pulses;
  Range gates;
  int groups;

  __device__ void operator()(Index row, Index k) const {
    const Index gate = row % gates.size();
    int second = static_cast<int>(row / gates.size());
    int first = 0;
    while (second >= groups) second -= groups - ++first;
    const Index nfft = sums.shape[2];
    const int last = static_cast<int>(channels) - 1;
    const Complex64* series = bins + gate * channels * nfft + k;
    Complex64 totals[kGroup][kGroup] = {};
#pragma unroll 2
    for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse) {
      const float weight = batch.weight(pulse, gates.begin + gate);
      Complex64 left[kGroup];
      Complex64 right[kGroup];
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        left[i] = conj(series[min(first * kGroup + i, last) * nfft]) * weight;
        right[i] = series[min(second * kGroup + i, last) * nfft];
      }
#pragma unroll
      for (int i = 0; i < kGroup * kGroup; ++i)
        totals[i / kGroup][i % kGroup] =
            totals[i / kGroup][i % kGroup] + left[i / kGroup] * right[i % kGroup];
      series += gates.size() * channels * nfft;
    }
#pragma unroll
    for (int i = 0; i < kGroup * kGroup; ++i) {
      const int one = first * kGroup + i / kGroup;
      const int other = second * kGroup + i % kGroup;
      if (one >= other || other > last) continue;
      Complex128& sum = sums[gates.begin + gate][pair_of(one, other, channels)][k];
      sum = sum + widened(totals[i / kGroup][i % kGroup]);
    }
  }
};

}  // namespace

void run_on_cuda(const SumCrossKernel& kernel, CUstream_st* stream) {
  const Fft& fft = kernel.fft;
  const int groups = static_cast<int>(divide_up(kernel.channels, kGroup));
  const auto add = [&](Range pulses, Range gates) {
    launch_cells({gates.size() * groups * (groups + 1) / 2, fft.length}, block_for(fft.length),
                 stream,
                 AddCrossCell{kernel.batch, kernel.channels, fft.scratch, kernel.sums, pulses,
                              gates, groups});
  };
  for_each_transformed_tile(kernel.batch, fft, stream, add, kernel.channels);
}

template void run_on_cuda(const MeanCrossKernel&, CUstream_st*);

}  // namespace gpuproc
