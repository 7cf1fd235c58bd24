#include <math_constants.h>

#include "kernels/common/grid.cuh"
#include "kernels/pulsed/transformed_tiles.cuh"
#include "kernels/spectrum/kernel.hpp"

namespace gpuproc {
namespace {

/// Sums the power of bins (pulses, count) over the pulses.
struct AddPowerCell {
  const Complex64* bins;
  Index pulses;
  Index count;
  double* sums;
  bool first;

  __device__ void operator()(Index /*row*/, Index i) const {
    double sum = first ? 0 : sums[i];
#pragma unroll 8
    for (Index pulse = 0; pulse < pulses; ++pulse) sum += power(bins[pulse * count + i]);
    sums[i] = sum;
  }
};

/// Adds powers to the sums with the tile's weights, for bins of the shape (pulses, gates, nfft).
struct AddWeightedPowerCell {
  PulseBatch tile;
  const Complex64* bins;
  Index nfft;
  double* sums;
  bool first;

  __device__ void operator()(Index gate, Index k) const {
    double sum = first ? 0 : sums[gate * nfft + k];
#pragma unroll 8
    for (Index pulse = 0; pulse < tile.pulses; ++pulse) {
      sum += tile.weight(pulse, gate) * power(bins[(pulse * tile.gates + gate) * nfft + k]);
    }
    sums[gate * nfft + k] = sum;
  }
};

struct MeanPowerCell {
  MeanPowerKernel kernel;
  double common_scale;  ///< A division in double precision is slow on most GPUs.

  __device__ void operator()(Index gate, Index frequency) const {
    const bool common = kernel.pulses_in(gate) == kernel.pulses;
    const double scale = common ? common_scale : kernel.scale(gate);
    if (gate == 0 && frequency == 0 && kernel.pulses_out != nullptr)
      *kernel.pulses_out = kernel.pulses;
    kernel.power[gate * kernel.kept.count + frequency] =
        kernel.pulses_in(gate) == 0 ? CUDART_NAN_F
                                    : static_cast<float>(kernel.sum_of(gate, frequency) * scale);
  }
};

void sum_tile(const SumPowerKernel& kernel, Range pulses, Range gates, cudaStream_t stream) {
  const Fft& fft = kernel.fft;
  const PulseBatch tile = kernel.batch.part(pulses, gates);
  const Index count = tile.gates * fft.length;
  double* sums = kernel.sums + gates.begin * fft.length;
  const bool first = kernel.first && pulses.begin == 0;
  if (tile.weights != nullptr) {
    launch_cells({tile.gates, fft.length}, block_for(fft.length), stream,
                 AddWeightedPowerCell{tile, fft.scratch, fft.length, sums, first});
  } else {
    launch_cells({1, count}, block_for(count), stream,
                 AddPowerCell{fft.scratch, tile.pulses, count, sums, first});
  }
}

}  // namespace

void run_on_cuda(const SumPowerKernel& kernel, CUstream_st* stream) {
  for_each_transformed_tile(kernel.batch, kernel.fft, stream, [&](Range pulses, Range gates) {
    sum_tile(kernel, pulses, gates, stream);
  });
}

void run_on_cuda(const MeanPowerKernel& kernel, CUstream_st* stream) {
  const auto values = static_cast<double>(std::max<Index>(kernel.pulses, 1) * kernel.kept.width);
  launch_cells({kernel.gates, kernel.kept.count}, block_for(kernel.kept.count), stream,
               MeanPowerCell{kernel, 1 / values});
}

}  // namespace gpuproc
