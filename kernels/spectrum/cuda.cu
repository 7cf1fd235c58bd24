#include <math_constants.h>

#include "kernels/common/grid.cuh"
#include "kernels/pulsed/transformed_tiles.cuh"
#include "kernels/spectrum/kernel.hpp"

namespace gpuproc {
namespace {

/// Adds the weighted powers of a tile's bins (pulses, gates, nfft) to the sums of their periods. A
/// row takes a few pulses, so that even a single short spectrum keeps the GPU busy.
struct AddPowerCell {
  static constexpr Index kPulses = 32;

  PulseBatch tile;
  const Complex64* bins;
  Index nfft;
  Index first_pulse;  ///< The tile's place in the batch.
  Index period;
  double* sums;
  Index sums_of_period;

  __device__ void operator()(Index row, Index i) const {
    const Index gate = tile.weights != nullptr ? i / nfft : 0;
    const Range own = piece({0, tile.pulses}, kPulses, row);
    Index number = (first_pulse + own.begin) / period;
    for (Index pulse = own.begin; pulse < own.end; ++number) {
      const Index end = min(own.end, (number + 1) * period - first_pulse);
      double sum = 0;
#pragma unroll 8
      for (; pulse < end; ++pulse)
        sum += tile.weight(pulse, gate) * power(bins[pulse * tile.gates * nfft + i]);
      atomicAdd(sums + number * sums_of_period + i, sum);
    }
  }
};

struct MeanPowerCell {
  MeanPowerKernel kernel;
  double common_scale;  ///< A division in double precision is slow on most GPUs.

  __device__ void operator()(Index gate, Index frequency) const {
    const bool common = kernel.pulses_in(gate) == kernel.pulses;
    const double scale = common ? common_scale : kernel.scale(gate);
    if (frequency == 0 && gate < kernel.pulses_out.shape[0])
      kernel.pulses_out[gate] = kernel.pulses;
    kernel.power[gate * kernel.kept.count + frequency] =
        kernel.pulses_in(gate) == 0 ? CUDART_NAN_F
                                    : static_cast<float>(kernel.sum_of(gate, frequency) * scale);
  }
};

}  // namespace

void run_on_cuda(const SumPowerKernel& kernel, CUstream_st* stream) {
  const Fft& fft = kernel.fft;
  if (kernel.first) {
    cudaMemsetAsync(kernel.sums, 0, kernel.periods() * kernel.sums_of_period() * sizeof(double),
                    stream);
  }
  for_each_transformed_tile(kernel.batch, fft, stream, [&](Range pulses, Range gates) {
    const Index count = gates.size() * fft.length;
    launch_cells({divide_up(pulses.size(), AddPowerCell::kPulses), count}, block_for(count), stream,
                 AddPowerCell{kernel.batch.part(pulses, gates), fft.scratch, fft.length,
                              pulses.begin, kernel.period, kernel.sums + gates.begin * fft.length,
                              kernel.sums_of_period()});
  });
}

void run_on_cuda(const MeanPowerKernel& kernel, CUstream_st* stream) {
  const auto values = static_cast<double>(std::max<Index>(kernel.pulses, 1) * kernel.kept.width);
  launch_cells({kernel.gates, kernel.kept.count}, block_for(kernel.kept.count), stream,
               MeanPowerCell{kernel, 1 / values});
}

}  // namespace gpuproc
