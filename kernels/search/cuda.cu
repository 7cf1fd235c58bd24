#include "kernels/common/grid.cuh"
#include "kernels/common/team.cuh"
#include "kernels/pulsed/decimate.hpp"
#include "kernels/pulsed/transformed_tiles.cuh"
#include "kernels/search/pulse_peaks.hpp"
#include "kernels/search/tally.cuh"

namespace gpuproc {
namespace {

/// What cuFFT's batch holds: a stretch of all (gate, chirp) pairs, gate by gate.
struct Tile {
  Complex64* rows;
  int nfft;
  unsigned first_chirp;
  unsigned chirp_count;

  __device__ Index gate_of(unsigned row) const { return (first_chirp + row) / chirp_count; }
  __device__ Index chirp_of(unsigned row) const { return (first_chirp + row) % chirp_count; }
};

struct DechirpCell {
  Tile tile;
  const Complex64* series;  ///< The series of the tile's first gate.
  const Complex64* chirps;

  __device__ void operator()(Index row, Index k) const {
    tile.rows[row * tile.nfft + k] =
        series[tile.gate_of(row) * tile.nfft + k] * chirps[tile.chirp_of(row) * tile.nfft + k];
  }
};

/// A block for each section of each row.
__global__ void __launch_bounds__(kThreads)
    find_peaks(Tile tile, unsigned sections, BinWindow window, Peak* peaks) {
  const Complex64* row = tile.rows + Index{blockIdx.x / sections} * tile.nfft;
  const int begin = static_cast<int>(blockIdx.x % sections * kSectionBins);
  const int end = min(tile.nfft, begin + static_cast<int>(kSectionBins));
  Tally tally;
#pragma unroll 8
  for (int k = begin + static_cast<int>(threadIdx.x); k < end; k += kThreads) {
    const float bin_power = power(row[k]);
    const bool covered = window.place_of(k, tile.nfft) < window.count;
    if (covered && bin_power > tally.peak.power) tally.peak = {bin_power, k, 0};
  }
  tally = over_block(tally);
  tally.peak.chirp = static_cast<int>(tile.chirp_of(blockIdx.x / sections));
  if (threadIdx.x == 0) peaks[blockIdx.x] = tally.peak;
}

/// A block for each gate.
__global__ void __launch_bounds__(kThreads) pick_peaks(const PickKernel kernel) {
  const Index gate = blockIdx.x;
  const int thread = static_cast<int>(threadIdx.x);
  if (gate == 0 && thread == 0 && kernel.pulses_out != nullptr) *kernel.pulses_out = kernel.pulses;
  if (kernel.pulses == 0) {
    if (thread == 0) kernel.write_nothing(gate);
    return;
  }
  Tally tally;
  const Complex64* series = kernel.series + gate * kernel.nfft;
  const int count = kernel.first_chirp == 0 ? static_cast<int>(kernel.nfft) : 0;
  constexpr int kLoads = 8;
  for (int first = thread; first < count; first += kLoads * kThreads) {
    float energy = 0;
#pragma unroll
    for (int k = first; k < first + kLoads * kThreads; k += kThreads) {
      energy += power(k < count ? series[k] : Complex64{});
    }
    tally.energy += energy;
  }
#pragma unroll 1
  for (int i = thread; i < kernel.candidates; i += kThreads) {
    tally.peak = stronger(tally.peak, kernel.candidate(gate, i));
  }
  tally = over_block(tally);
  if (thread == 0) kernel.write(gate, tally.peak, tally.energy);
}

/// After the compiled kernels, a gate needs only a thread.
struct PickCell {
  PickKernel kernel;

  __device__ void operator()(Index /*row*/, Index gate) const {
    if (gate == 0 && kernel.pulses_out != nullptr) *kernel.pulses_out = kernel.pulses;
    const RowPeak peak = kernel.gate_peaks[gate];
    const auto nfft = static_cast<int>(kernel.nfft);
    kernel.write(gate, {peak.power(), peak.bin() % nfft, kernel.first_chirp + peak.bin() / nfft},
                 peak.sum / nfft);
  }
};

/// Each row of a tile has `shares` threads, of which neighbours take neighbouring bins.
__global__ void __launch_bounds__(kThreads)
    find_pulse_peaks(const PulsePeaksKernel kernel, Range pulses, Range gates, unsigned shares) {
  const auto nfft = static_cast<int>(kernel.fft.length);
  const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
  const unsigned row = thread / shares;
  const auto share = static_cast<int>(thread % shares);
  const auto width = static_cast<unsigned>(gates.size());
  const bool exists = row < pulses.size() * width;
  Peak peak{0, kernel.window.start, 0};
  float sum = 0;
#pragma unroll 4
  for (int k = share; exists && k < nfft; k += static_cast<int>(shares)) {
    const float bin_power = power(kernel.fft.scratch[Index{row} * nfft + k]);
    sum += bin_power;
    if (kernel.window.place_of(k, nfft) < kernel.window.count && bin_power > peak.power)
      peak = {bin_power, k, 0};
  }
  RowPeak* own =
      kernel.peaks + (pulses.begin + row / width) * kernel.batch.gates + gates.begin + row % width;
  compiled::add_share(
      exists ? own : nullptr, peak.power, peak.bin, sum,
      {~0U, static_cast<int>(threadIdx.x % kWarp), share, static_cast<int>(shares) - 1 - share});
}

}  // namespace

template void run_on_cuda(const WritePulsePeaksKernel&, CUstream_st*);

void run_on_cuda(const PulsePeaksKernel& kernel, CUstream_st* stream) {
  constexpr Index kBinsPerThread = 16;
  const Index shares = round_up(divide_up(kernel.fft.length, kBinsPerThread), 4);
  for_each_transformed_tile(kernel.batch, kernel.fft, stream, [&](Range pulses, Range gates) {
    const Index blocks = divide_up(pulses.size() * gates.size() * shares, kThreads);
    find_pulse_peaks<<<blocks, kThreads, 0, stream>>>(kernel, pulses, gates, shares);
  });
}

void run_on_cuda(const DecimateKernel& kernel, CUstream_st* stream) {
  decimate_on_cuda(kernel.batch, kernel.first_block, kernel.nfft, kernel.series, kernel.first,
                   stream);
}

void run_on_cuda(const ScalePeaksKernel& kernel, CUstream_st* stream) {
  launch_cells({1, kernel.gates}, block_for(kernel.gates), stream, kernel);
}

void run_on_cuda(const ChirpKernel& kernel, CUstream_st* stream) {
  launch_cells({kernel.count, kernel.nfft}, block_for(kernel.nfft), stream, kernel);
}

void run_on_cuda(const PeaksKernel& kernel, CUstream_st* stream) {
  const Fft& fft = kernel.fft;
  const Index sections = peaks_per_gate(fft.path, fft.length, 1);
  const auto tile_of = [&](Range pairs) {
    return Tile{.rows = fft.scratch,
                .nfft = static_cast<int>(fft.length),
                .first_chirp = static_cast<unsigned>(pairs.begin % kernel.chirp_count),
                .chirp_count = static_cast<unsigned>(kernel.chirp_count)};
  };
  const auto dechirp = [&](Range pairs) {
    const Complex64* series = kernel.series + pairs.begin / kernel.chirp_count * fft.length;
    launch_cells({pairs.size(), fft.length}, block_for(fft.length), stream,
                 DechirpCell{tile_of(pairs), series, kernel.chirps});
  };
  const auto search = [&](Range pairs) {
    find_peaks<<<static_cast<unsigned>(pairs.size() * sections), kThreads, 0, stream>>>(
        tile_of(pairs), static_cast<unsigned>(sections), kernel.window,
        kernel.peaks + pairs.begin * sections);
  };
  through_cufft(fft, kernel.gates * kernel.chirp_count, stream, {dechirp, search});
}

void run_on_cuda(const PickKernel& kernel, CUstream_st* stream) {
  if (kernel.gate_peaks != nullptr) {
    launch_cells({1, kernel.gates}, block_for(kernel.gates), stream, PickCell{kernel});
    return;
  }
  pick_peaks<<<static_cast<unsigned>(kernel.gates), kThreads, 0, stream>>>(kernel);
}

}  // namespace gpuproc
