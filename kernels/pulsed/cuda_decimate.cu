#include <cuda_pipeline.h>

#include "kernels/pulsed/decimate.hpp"

namespace gpuproc {
namespace {

constexpr int kLanes = 32;
constexpr int kWarps = 8;
constexpr int kGatesPerWarp = 8;
constexpr int kGatesPerBlock = kWarps * kGatesPerWarp;
constexpr int kLatticeColumns = 2 * kLanes;
constexpr int kLatticeRow = 2 * kLatticeColumns + kGatesPerBlock - 1;  // Factors, then samples.
constexpr int kLongestStagedSum = 48;   // Longer sums fill a warp by themselves.
constexpr int kLongestLatticeSum = 32;  // The staging of such a sum must fit in 48 KiB.
constexpr int kStagedSpread = 2560;     // The most that staged gates' offsets may differ by.

struct Decimation {
  PulseBatch batch;
  const Index* first_block;  // If null, each pulse has a series of its own.
  Index nfft;
  Complex64* series;
  bool first;
  Index first_tile;  // This launch's first tile of columns; one grid cannot hold them all.

  /// The pulses that this block sums.
  __device__ Range pulses() const {
    return first_block ? Range{0, batch.pulses} : Range{blockIdx.z, blockIdx.z + 1};
  }

  /// The sample of `pulse`'s code at which the series' `column` starts; it may lie outside.
  __device__ Index code_position(Index pulse, Index column) const {
    return (column - (first_block ? first_block[pulse] : 0)) * batch.decimation;
  }

  __device__ void store(Index gate, Index column, Complex64 sum) const {
    if (gate >= batch.gates || column >= nfft) return;
    Complex64& cell = series[(blockIdx.z * batch.gates + gate) * nfft + column];
    if (!first) sum = sum + cell;
    cell = sum;
  }

  __device__ Index offset(Index gate) const {
    return batch.gate_offsets[min(gate, batch.gates - 1)];
  }
};

__device__ __forceinline__ void add_product(Complex64& sum, Complex64 a, Complex64 b) {
  sum.re = fmaf(a.re, b.re, fmaf(-a.im, b.im, sum.re));
  sum.im = fmaf(a.re, b.im, fmaf(a.im, b.re, sum.im));
}

/// The least and the greatest offset of `count` gates, in every lane.
__device__ Range offsets_of(const Decimation& job, Index first_gate, int count) {
  Index low = kHuge;
  Index high = 0;
  for (int i = threadIdx.x; i < count; i += kLanes) {
    low = min(low, job.offset(first_gate + i));
    high = max(high, job.offset(first_gate + i));
  }
  for (int step = kLanes / 2; step > 0; step /= 2) {
    low = min(low, __shfl_xor_sync(~0U, low, step));
    high = max(high, __shfl_xor_sync(~0U, high, step));
  }
  return {low, high};
}

/// Where shared memory holds the samples of a stretch: just as they come.
struct InOrder {
  __device__ int operator()(int i) const { return i; }
};

/// Starts to copy from[i] to to[place(i)] for i in [begin, end), and zeroes the rest of `size`.
template <class Place>
__device__ __forceinline__ void stage(Complex64* to, const Place& place, int size,
                                      const Complex64* from, int begin, int end) {
#pragma unroll 2
  for (int i = threadIdx.y * kLanes + threadIdx.x; i < size; i += kLanes * kWarps) {
    if (i >= begin && i < end) {
      __pipeline_memcpy_async(to + place(i), from + i, sizeof(Complex64));
    } else {
      to[place(i)] = {0, 0};
    }
  }
}

/// What a block keeps in shared memory of one pulse.
struct Staging {
  Index first_column;
  int columns;
  Range offsets;  // The least and the greatest of its gates.
  int room;       // The spread of offsets that may be read, zeros included.
  Complex64* code;
  Complex64* echo;
};

/// Stages each pulse that reaches the block's columns in turn, and calls add_pulse().
template <class Place, class AddPulse>
__device__ __forceinline__ void for_each_pulse(const Decimation& job, const Staging& staging,
                                               const Place& place, const AddPulse& add_pulse) {
  const int width = staging.columns * job.batch.decimation;
  for (Index pulse = job.pulses().begin; pulse < job.pulses().end; ++pulse) {
    const Index position = job.code_position(pulse, staging.first_column);
    if (position <= -width || position >= job.batch.code_length) continue;
    const int begin = max(-position, Index{0});
    const int end = min(job.batch.code_length - position, Index{width});
    const Complex64* codes = job.batch.codes + pulse * job.batch.code_length;
    const Complex64* samples = job.batch.samples + pulse * job.batch.sample_stride;
    __syncthreads();
    stage(staging.code, place, width, codes + position, begin, end);
    stage(staging.echo, place, width + staging.room, samples + staging.offsets.begin + position,
          begin, end + staging.offsets.size());
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    add_pulse();
  }
}

__device__ __forceinline__ Complex64* shared_values() {
  extern __shared__ float4 shared[];
  return reinterpret_cast<Complex64*>(shared);
}

/// 32 columns of kWarps * Gates neighbouring gates, whose samples are staged once for all of them.
/// A lane takes one column. Does nothing, and returns false, if the gates lie too far apart.
template <int Gates>
__device__ __forceinline__ bool decimate_staged(const Decimation& job, Index first_gate,
                                                Index first_column) {
  const Range offsets = offsets_of(job, first_gate, kWarps * Gates);
  if (offsets.size() > kStagedSpread) return false;
  const int decimation = job.batch.decimation;
  const Staging staging{first_column,    kLanes,
                        offsets,         static_cast<int>(offsets.size()),
                        shared_values(), shared_values() + kLanes * decimation};
  const int own = threadIdx.x * decimation;
  const Index gate = first_gate + threadIdx.y * Gates;
  int windows[Gates];
  for (int g = 0; g < Gates; ++g) windows[g] = job.offset(gate + g) - offsets.begin + own;
  Complex64 sums[Gates] = {};
  for_each_pulse(job, staging, InOrder(), [&] {
    // With an even decimation, lanes would meet in a bank, so they start at different terms.
    int i = threadIdx.x % 16 * min(16, decimation & -decimation) / 16;
#pragma unroll 2
    for (int n = 0; n < decimation; ++n, i = i + 1 < decimation ? i + 1 : 0) {
      const Complex64 factor = staging.code[own + i];
      for (int g = 0; g < Gates; ++g) add_product(sums[g], staging.echo[windows[g] + i], factor);
    }
  });
  for (int g = 0; g < Gates; ++g) job.store(gate + g, first_column + threadIdx.x, sums[g]);
  return true;
}

/// For gates that are one decimation apart, as when sr is the decimation. Gate g and column c then
/// share their samples with all others of the same g + c, so a thread's lattice of 4 x 4 sums needs
/// only seven of them for each term.
__global__ void __launch_bounds__(kLanes* kWarps, 4) decimate_lattice(const Decimation job) {
  constexpr int kPitch = 16;
  constexpr int kSide = kLatticeColumns / kPitch;
  static_assert(kLatticeColumns == kGatesPerBlock && kPitch * kPitch == kLanes * kWarps);
  const int decimation = job.batch.decimation;
  const Index first_gate = Index{blockIdx.x} * kGatesPerBlock;
  const Index first_column = (job.first_tile + blockIdx.y) * kLatticeColumns;
  const int gates = min(Index{kGatesPerBlock}, job.batch.gates - first_gate);
  const Index origin = job.offset(first_gate);
  const Staging staging{first_column,
                        kLatticeColumns,
                        {origin, origin + (gates - 1) * decimation},
                        (kGatesPerBlock - 1) * decimation,
                        shared_values(),
                        shared_values() + kLatticeColumns};
  // A row for each term makes every address in the inner loop a constant. The quotient is exact
  // for the few thousand samples of a tile.
  const auto by_term = [decimation, reciprocal = (1U << 19) / decimation + 1](int i) {
    const int column = i * reciprocal >> 19;
    return (i - column * decimation) * kLatticeRow + column;
  };
  // Neighbouring lanes share a column, so that a warp reads its factors in one access.
  const int column = threadIdx.x / 2;
  const int gate = 2 * threadIdx.y + threadIdx.x % 2;
  Complex64 sums[kSide][kSide] = {};
  for_each_pulse(job, staging, by_term, [&] {
#pragma unroll 1
    for (int row = 0; row < decimation * kLatticeRow; row += kLatticeRow) {
      const Complex64* code = staging.code + row + column;
      const Complex64* echo = staging.echo + row + column + gate;
      for (int g = 0; g < kSide; ++g) {
        for (int c = 0; c < kSide; ++c)
          add_product(sums[g][c], echo[(g + c) * kPitch], code[c * kPitch]);
      }
    }
  });
  for (int g = 0; g < kSide; ++g) {
    for (int c = 0; c < kSide; ++c) {
      job.store(first_gate + gate + g * kPitch, first_column + column + c * kPitch, sums[g][c]);
    }
  }
}

/// One column of `Gates` gates, straight from device memory, by `Width` neighbouring lanes.
template <int Gates, int Width>
__device__ void decimate_direct(const Decimation& job, Index gate, Index column) {
  const int lane = threadIdx.x % Width;
  Index offsets[Gates];
  for (int g = 0; g < Gates; ++g) offsets[g] = job.offset(gate + g);
  Complex64 sums[Gates] = {};
  for (Index pulse = job.pulses().begin; pulse < job.pulses().end; ++pulse) {
    const Index position = job.code_position(pulse, column);
    if (position < 0) continue;
    const Index end = min(position + job.batch.decimation, job.batch.code_length);
    const Complex64* samples = job.batch.samples + pulse * job.batch.sample_stride;
    for (Index j = position + lane; j < end; j += Width) {
      const Complex64 factor = job.batch.codes[pulse * job.batch.code_length + j];
      for (int g = 0; g < Gates; ++g) add_product(sums[g], samples[offsets[g] + j], factor);
    }
  }
  for (int g = 0; g < Gates; ++g) {
    for (int step = Width / 2; step > 0; step /= 2) {
      sums[g].re += __shfl_xor_sync(~0U, sums[g].re, step);
      sums[g].im += __shfl_xor_sync(~0U, sums[g].im, step);
    }
    if (lane == 0) job.store(gate + g, column, sums[g]);
  }
}

/// 32 columns of a block's gates, wherever they lie.
__global__ void __launch_bounds__(kLanes* kWarps, 3) decimate_short(const Decimation job) {
  const Index first_gate = Index{blockIdx.x} * kGatesPerBlock;
  const Index column = (job.first_tile + blockIdx.y) * kLanes;
  if (decimate_staged<kGatesPerWarp>(job, first_gate, column)) return;
  const Index end_gate = min(first_gate + kGatesPerBlock, job.batch.gates);
  for (Index gate = first_gate; gate < end_gate; gate += kWarps) {
    if (decimate_staged<1>(job, gate, column)) continue;
    constexpr int kWidth = 4;  // Lanes that share a 32-byte sector.
#pragma unroll 1
    for (int i = threadIdx.x / kWidth; i < kLanes; i += kLanes / kWidth) {
      decimate_direct<1, kWidth>(job, gate + threadIdx.y, column + i);
    }
  }
}

__global__ void __launch_bounds__(kLanes* kWarps, 3) decimate_long(const Decimation job) {
  const Index gate = Index{blockIdx.x} * kGatesPerBlock + threadIdx.y * kGatesPerWarp;
  if (gate >= job.batch.gates) return;
  decimate_direct<kGatesPerWarp, kLanes>(job, gate, job.first_tile + blockIdx.y);
}

constexpr Index kLargestGrid = 65535;

struct Method {
  void (*kernel)(Decimation);
  Index columns;        // The columns that one block takes.
  Index staged_values;  // The values in a block's shared memory.
};

Method method_for(const PulseBatch& batch) {
  const Index decimation = batch.decimation;
  if (batch.gate_step == decimation && decimation <= kLongestLatticeSum) {
    return {decimate_lattice, kLatticeColumns, kLatticeRow * decimation};
  }
  if (decimation <= kLongestStagedSum) {
    return {decimate_short, kLanes, 2 * kLanes * decimation + kStagedSpread};
  }
  return {decimate_long, 1, 0};
}

void launch_decimation(Decimation job, cudaStream_t stream) {
  const Method method = method_for(job.batch);
  const Index tiles = divide_up(job.nfft, method.columns);
  for (; job.first_tile < tiles; job.first_tile += kLargestGrid) {
    const dim3 grid(divide_up(job.batch.gates, kGatesPerBlock),
                    std::min(tiles - job.first_tile, kLargestGrid),
                    job.first_block ? 1 : job.batch.pulses);
    method.kernel<<<grid, dim3(kLanes, kWarps), method.staged_values * sizeof(Complex64), stream>>>(
        job);
  }
}

}  // namespace

void decimate_on_cuda(const PulseBatch& batch, const Index* first_block, Index nfft,
                      Complex64* series, bool first, CUstream_st* stream) {
  launch_decimation({batch, first_block, nfft, series, first, 0}, stream);
}

void decimate_each_on_cuda(const PulseBatch& batch, Index nfft, Complex64* series,
                           CUstream_st* stream) {
  for (Index done = 0; done < batch.pulses; done += kLargestGrid) {
    PulseBatch part = batch;
    part.samples += done * batch.sample_stride;
    part.codes += done * batch.code_length;
    part.pulses = std::min(kLargestGrid, batch.pulses - done);
    launch_decimation({part, nullptr, nfft, series + done * batch.gates * nfft, true, 0}, stream);
  }
}

}  // namespace gpuproc
