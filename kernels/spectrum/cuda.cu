#include <math_constants.h>

#include "kernels/common/grid.cuh"
#include "kernels/fused/fused.hpp"
#include "kernels/spectrum/kernel.hpp"

namespace gpuproc {
namespace {

/// The products without decimation, zero-padded: (pulses, gates, nfft).
struct ProductCell {
  PulseBatch tile;
  Index nfft;
  Complex64* series;

  __device__ void operator()(Index row, Index j) const {
    const Index pulse = static_cast<unsigned>(row) / static_cast<unsigned>(tile.gates);
    const Index start = pulse * tile.sample_stride + tile.gate_offsets[row - pulse * tile.gates];
    series[row * nfft + j] =
        j < tile.code_length ? tile.samples[start + j] * tile.codes[pulse * tile.code_length + j]
                             : Complex64{};
  }
};

/// Sums the power of lines (pulses, count) over the pulses.
struct AddPowerCell {
  const Complex64* lines;
  Index pulses;
  Index count;
  double* sums;
  bool first;

  __device__ void operator()(Index /*row*/, Index i) const {
    double sum = first ? 0 : sums[i];
#pragma unroll 8
    for (Index pulse = 0; pulse < pulses; ++pulse) sum += power(lines[pulse * count + i]);
    sums[i] = sum;
  }
};

struct MeanPowerCell {
  MeanPowerKernel kernel;
  double scale;

  __device__ void operator()(Index gate, Index bin) const {
    if (gate == 0 && bin == 0 && kernel.pulses_out != nullptr) *kernel.pulses_out = kernel.pulses;
    kernel.power[gate * kernel.bins.count + bin] =
        kernel.pulses == 0 ? CUDART_NAN_F : static_cast<float>(kernel.sum_of(gate, bin) * scale);
  }
};

/// A tile fits in cuFFT's batch, and stays in the L2 cache from the product to the sum.
void sum_tile(const SumPowerKernel& kernel, Range pulses, Range gates, cudaStream_t stream) {
  const Fft& fft = kernel.fft;
  PulseBatch tile = kernel.batch;
  tile.samples += pulses.begin * tile.sample_stride;
  tile.codes += pulses.begin * tile.code_length;
  tile.gate_offsets += gates.begin;
  tile.pulses = pulses.size();
  tile.gates = gates.size();
  if (tile.decimation > 1) {
    decimate_each_on_cuda(tile, fft.length, fft.scratch, stream);
  } else {
    launch_cells({tile.pulses * tile.gates, fft.length}, block_for(fft.length), stream,
                 ProductCell{tile, fft.length, fft.scratch});
  }
  (*fft.cufft)(fft.scratch, fft.work, stream);
  const Index count = tile.gates * fft.length;
  launch_cells({1, count}, block_for(count), stream,
               AddPowerCell{fft.scratch, tile.pulses, count, kernel.sums + gates.begin * fft.length,
                            kernel.first && pulses.begin == 0});
}

}  // namespace

void run_on_cuda(const SumPowerKernel& kernel, CUstream_st* stream) {
  const PulseBatch& batch = kernel.batch;
  const Fft& fft = kernel.fft;
  if (fft.path == FftPath::fused) {
    fused_spectrum(batch, fft.length, kernel.sums, kernel.first, kernel.fused_scratch, stream);
    return;
  }
  // Deep tiles pass over the sums seldom; wide ones leave little of the batch unused.
  const Index room = fft.cufft->batch();
  const Index deepest = std::max({Index{1}, std::min(room / 8, Index{16}), room / batch.gates});
  for (Index i = 0; i < divide_up(batch.pulses, deepest); ++i) {
    const Range pulses = piece({0, batch.pulses}, deepest, i);
    const Index width = room / pulses.size();
    for (Index k = 0; k < divide_up(batch.gates, width); ++k) {
      sum_tile(kernel, pulses, piece({0, batch.gates}, width, k), stream);
    }
  }
}

void run_on_cuda(const MeanPowerKernel& kernel, CUstream_st* stream) {
  launch_cells({kernel.gates, kernel.bins.count}, block_for(kernel.bins.count), stream,
               MeanPowerCell{kernel, kernel.pulses == 0 ? 0 : kernel.scale()});
}

}  // namespace gpuproc
