#include "kernels/common/grid.cuh"
#include "kernels/pulsed/decimate.hpp"
#include "kernels/pulsed/transformed_tiles.cuh"

namespace gpuproc {
namespace {

/// A thread takes one sample of several gates, so that they share the code and the indexing.
constexpr int kGatesPerThread = 4;

/// The products without decimation, zero-padded: (pulses, gates, nfft).
struct ProductCell {
  PulseBatch tile;
  unsigned groups;  ///< The number of groups of gates in each pulse.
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

void form_products(const PulseBatch& tile, const Fft& fft, cudaStream_t stream) {
  if (tile.decimation > 1) {
    decimate_each_on_cuda(tile, fft.length, fft.scratch, stream);
  } else {
    const Index groups = divide_up(tile.gates, kGatesPerThread);
    launch_cells({tile.pulses * groups, fft.length}, block_for(fft.length), stream,
                 ProductCell{tile, static_cast<unsigned>(groups), fft.length, fft.scratch});
  }
}

}  // namespace

void for_each_transformed_tile(const PulseBatch& batch, const Fft& fft, cudaStream_t stream,
                               const std::function<void(Range, Range)>& use, Index together) {
  const Index count = batch.gates / together;
  const Index deepest = tile_depth(fft.cufft->batch() / together, count);
  for (Index i = 0; i < divide_up(batch.pulses, deepest); ++i) {
    const Range pulses = piece({0, batch.pulses}, deepest, i);
    const auto fill = [&](Range gates) {
      form_products(batch.part(pulses, {gates.begin * together, gates.end * together}), fft,
                    stream);
    };
    const auto take = [&](Range gates) { use(pulses, gates); };
    through_cufft(fft, count, stream, {fill, take}, pulses.size() * together);
  }
}

}  // namespace gpuproc
