#include <math_constants.h>

#include "kernels/common/grid.cuh"
#include "kernels/fused/fused.hpp"
#include "kernels/spectrum/kernel.hpp"

namespace gpuproc {
namespace {

/// A thread takes one sample of several gates, so that they share the code and the indexing.
constexpr int kGatesPerThread = 4;

/// The products without decimation, zero-padded: (pulses, gates, nfft).
struct ProductCell {
  PulseBatch tile;
  unsigned groups;  ///< Of gates, in each pulse.
  Index nfft;
  Complex64* series;

  __device__ void operator()(Index row, Index j) const {
    const Index pulse = static_cast<unsigned>(row) / groups;
    const Index gate = (row - pulse * groups) * kGatesPerThread;
    Complex64 products[kGatesPerThread] = {};
    if (j < tile.code_length) {
      const Complex64 code = tile.codes[pulse * tile.code_length + j];
      const Complex64* samples = tile.samples + pulse * tile.sample_stride + j;
#pragma unroll
      for (int i = 0; i < kGatesPerThread; ++i) {
        products[i] = samples[tile.gate_offsets[min(gate + i, tile.gates - 1)]] * code;
      }
    }
    Complex64* column = series + (pulse * tile.gates + gate) * nfft + j;
#pragma unroll
    for (int i = 0; i < kGatesPerThread; ++i) {
      if (gate + i < tile.gates) column[i * nfft] = products[i];
    }
  }
};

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

/// The same with the tile's weights, for bins (pulses, gates, nfft).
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

/// The pulses of a tile: enough to pass over the sums seldom, and a number that leaves few of the
/// batch's `room` rows unused.
Index tile_depth(Index room, Index gates) {
  const Index most = std::clamp<Index>(room / 8, 1, 16);
  Index best = most;
  for (Index depth = most; depth > most / 2; --depth) {
    if (room % depth < room % best) best = depth;
  }
  return std::max(best, room / gates);
}

/// A tile fits in cuFFT's batch, and stays in the L2 cache from the product to the sum.
void sum_tile(const SumPowerKernel& kernel, Range pulses, Range gates, cudaStream_t stream) {
  const Fft& fft = kernel.fft;
  const PulseBatch tile = kernel.batch.part(pulses, gates);
  if (tile.decimation > 1) {
    decimate_each_on_cuda(tile, fft.length, fft.scratch, stream);
  } else {
    const Index groups = divide_up(tile.gates, kGatesPerThread);
    launch_cells({tile.pulses * groups, fft.length}, block_for(fft.length), stream,
                 ProductCell{tile, static_cast<unsigned>(groups), fft.length, fft.scratch});
  }
  (*fft.cufft)(fft.scratch, fft.work, stream);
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
  const PulseBatch& batch = kernel.batch;
  const Fft& fft = kernel.fft;
  if (fft.path == FftPath::fused) {
    fused_spectrum(batch, fft.length, kernel.sums, kernel.first, kernel.fused_scratch, stream);
    return;
  }

  const Index room = fft.cufft->batch();
  const Index deepest = tile_depth(room, batch.gates);
  for (Index i = 0; i < divide_up(batch.pulses, deepest); ++i) {
    const Range pulses = piece({0, batch.pulses}, deepest, i);
    const Index width = room / pulses.size();
    for (Index k = 0; k < divide_up(batch.gates, width); ++k) {
      sum_tile(kernel, pulses, piece({0, batch.gates}, width, k), stream);
    }
  }
}

void run_on_cuda(const MeanPowerKernel& kernel, CUstream_st* stream) {
  const auto values = static_cast<double>(std::max<Index>(kernel.pulses, 1) * kernel.kept.width);
  launch_cells({kernel.gates, kernel.kept.count}, block_for(kernel.kept.count), stream,
               MeanPowerCell{kernel, 1 / values});
}

}  // namespace gpuproc
