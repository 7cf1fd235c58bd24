#include "kernels/common/grid.cuh"
#include "kernels/search/tally.cuh"
#include "kernels/search/two_stage.hpp"

namespace gpuproc {
namespace {

/// Bins are bounded and tried in tiles of this many.
constexpr int kTile = 1024;

/// Fills cuFFT's batch with the dechirped series from number `first` on, and zeros.
struct PadCell {
  TwoStageCells cells;
  const Complex64* series;
  const Complex64* dechirps;
  Index first;
  Complex64* batch;

  __device__ void operator()(Index row, Index k) const {
    const Index pulse = (first + row) % cells.pulses;
    batch[row * cells.nfft + k] = k < cells.blocks ? series[(first + row) * cells.blocks + k] *
                                                         dechirps[pulse * cells.blocks + k]
                                                   : Complex64{};
  }
};

/// Takes the bins that are searched out of that batch.
struct KeepCell {
  TwoStageCells cells;
  const Complex64* batch;
  const Complex64* rotations;
  Index first;
  Complex64* spectra;

  __device__ void operator()(Index row, Index place) const {
    const Index pulse = (first + row) % cells.pulses;
    spectra[(first + row) * cells.bins.count + place] =
        batch[row * cells.nfft + cells.bins.bin_at(static_cast<int>(place), cells.nfft)] *
        rotations[pulse * cells.bins.count + place];
  }
};

/// The strongest of kOffsetsAtOnce offsets from `first` on, for one bin and one acceleration.
__device__ Peak try_cells(const AcrossPulsesKernel& kernel, Index row, int place, int chirp,
                          int first) {
  const TwoStageCells& cells = kernel.cells;
  Complex64 sums[kOffsetsAtOnce] = {};
  for (int pulse = 0; pulse < cells.pulses; ++pulse) {
    const Complex64 term = kernel.value(row, pulse, place, place) *
                           kernel.tables.chirps[Index{pulse} * cells.chirps + chirp];
    const auto* cosines = reinterpret_cast<const float4*>(kernel.tables.offsets +
                                                          Index{2} * pulse * cells.offsets + first);
    const float4* sines = cosines + cells.offsets / 4;
#pragma unroll
    for (int i = 0; i < kOffsetsAtOnce / 4; ++i) {
      const float4 c = __ldg(cosines + i);
      const float4 s = __ldg(sines + i);
      const Complex64 phases[4]{{c.x, s.x}, {c.y, s.y}, {c.z, s.z}, {c.w, s.w}};
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        Complex64& sum = sums[4 * i + k];
        sum.re = fmaf(term.re, phases[k].re, fmaf(-term.im, phases[k].im, sum.re));
        sum.im = fmaf(term.re, phases[k].im, fmaf(term.im, phases[k].re, sum.im));
      }
    }
  }
  Peak best = kNoPeak;
#pragma unroll
  for (int i = 0; i < kOffsetsAtOnce; ++i) {
    const float cell_power = power(sums[i]);
    if (cell_power > best.power) best = {cell_power, place * cells.offsets + first + i, chirp};
  }
  return best;
}

/// What a thread finds in its share of all cells of the bins in `places`.
__device__ Peak try_bins(const AcrossPulsesKernel& kernel, Index row, const int* places,
                         int count) {
  const int chirps = kernel.cells.chirps;
  const int pairs = count * chirps;
  Peak best = kNoPeak;
  // Neighbouring threads take the same offsets, so a warp loads their phases once.
  for (Index i = threadIdx.x; i < Index{pairs} * (kernel.cells.offsets / kOffsetsAtOnce);
       i += kThreads) {
    const int pair = static_cast<int>(i % pairs);
    const int first = static_cast<int>(i / pairs) * kOffsetsAtOnce;
    best = stronger(best, try_cells(kernel, row, places[pair / chirps], pair % chirps, first));
  }
  return best;
}

/// Gives every thread the strongest of all their peaks.
__device__ Peak shared_with_all(Peak peak) {
  __shared__ Peak result;
  const Tally tally = over_block({peak});
  if (threadIdx.x == 0) result = tally.peak;
  __syncthreads();
  const Peak strongest = result;
  __syncthreads();  // A wide load may take in the variable beside it, which the caller writes.
  return strongest;
}

/// A block for each gate. It tries the bin with the highest bound, then all that may beat that one.
__global__ void __launch_bounds__(kThreads) search_across_pulses(const AcrossPulsesKernel kernel) {
  __shared__ float bounds[kTile];
  __shared__ int listed[kTile];
  __shared__ int listed_count;
  const TwoStageCells& cells = kernel.cells;
  const Index gate = blockIdx.x;
  const Index row = kernel.row_of(gate);
  const int thread = static_cast<int>(threadIdx.x);
  const float earlier = kernel.first_group ? -1 : kernel.best[gate];
  Peak best = kNoPeak;
  for (int first = 0; first < cells.bins.count; first += kTile) {
    const int count = min(kTile, cells.bins.count - first);
    Peak highest = kNoPeak;
    for (int i = thread; i < count; i += kThreads) {
      float magnitudes = 0;
#pragma unroll 4
      for (int pulse = 0; pulse < cells.pulses; ++pulse) {
        magnitudes += sqrtf(power(kernel.value(row, pulse, first + i, first + i)));
      }
      bounds[i] = kernel.bound_of(magnitudes);
      if (bounds[i] > highest.power) highest = {bounds[i], first + i, 0};
    }
    if (thread == 0) listed_count = 0;
    highest = shared_with_all(highest);
    if (!(highest.power > fmaxf(earlier, best.power))) continue;
    best = shared_with_all(stronger(best, try_bins(kernel, row, &highest.bin, 1)));
    for (int i = thread; i < count; i += kThreads) {
      if (first + i == highest.bin || !(bounds[i] > fmaxf(earlier, best.power))) continue;
      listed[atomicAdd(&listed_count, 1)] = first + i;
    }
    __syncthreads();
    best = shared_with_all(stronger(best, try_bins(kernel, row, listed, listed_count)));
  }

  Tally tally;
  const Index values = kernel.first_group ? Index{cells.pulses} * cells.blocks : 0;
  for (Index i = thread; i < values; i += kThreads)
    tally.energy += power(kernel.series[row * values + i]);
  tally = over_block(tally);
  if (thread != 0) return;
  if (gate == 0 && kernel.pulses_out != nullptr) *kernel.pulses_out = kernel.valid_pulses;
  kernel.write(gate, best, tally.energy);
}

}  // namespace

void run_on_cuda(const TablesKernel& kernel, CUstream_st* stream) {
  launch_cells({kernel.cells.pulses, kernel.columns()}, block_for(kernel.columns()), stream,
               kernel);
}

void run_on_cuda(const PulseSpectraKernel& kernel, CUstream_st* stream) {
  const TwoStageCells& cells = kernel.cells;
  const Fft& fft = kernel.fft;
  const auto pad = [&](Range rows) {
    launch_cells({rows.size(), cells.nfft}, block_for(cells.nfft), stream,
                 PadCell{cells, kernel.series, kernel.tables.dechirps, rows.begin, fft.scratch});
  };
  const auto keep = [&](Range rows) {
    launch_cells({rows.size(), cells.bins.count}, block_for(cells.bins.count), stream,
                 KeepCell{cells, fft.scratch, kernel.tables.rotations, rows.begin, kernel.spectra});
  };
  through_cufft(fft, kernel.rows * cells.pulses, stream, {pad, keep});
}

void run_on_cuda(const AcrossPulsesKernel& kernel, CUstream_st* stream) {
  search_across_pulses<<<static_cast<unsigned>(kernel.gates), kThreads, 0, stream>>>(kernel);
}

}  // namespace gpuproc
