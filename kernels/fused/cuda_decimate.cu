#include <cuda_pipeline.h>

#include "kernels/fused/fused.hpp"

namespace gpuproc {
namespace {

constexpr int kLanes = 32;
constexpr int kWarps = 8;
constexpr int kGatesPerWarp = 8;
constexpr int kGatesPerBlock = kWarps * kGatesPerWarp;
constexpr int kTileColumns = 2 * kLanes;
constexpr int kLongestStagedSum = 48;   // Longer sums fill a warp by themselves.
constexpr int kLongestLatticeSum = 32;  // Its staging must fit in 48 KiB.
constexpr int kStagedSpread = 2560;     // The most that staged gates' offsets may differ by.

struct Decimation {
  PulseBatch batch;
  const Index* first_block;  // If null, each pulse has a series of its own.
  Index nfft;
  Complex64* series;
  bool first;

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
    cell = first ? sum : cell + sum;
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

/// Starts to copy from[i] to to[i] for i in [begin, end), and zeroes the rest of `size` values.
__device__ __forceinline__ void stage(Complex64* to, int size, const Complex64* from, int begin,
                                      int end) {
  for (int i = threadIdx.y * kLanes + threadIdx.x; i < size; i += kLanes * kWarps) {
    if (i >= begin && i < end) {
      __pipeline_memcpy_async(to + i, from + i, sizeof(Complex64));
    } else {
      to[i] = {0, 0};
    }
  }
}

/// For each pulse that reaches the `columns` from `first_column` on, stages its code and the
/// samples of the gates at `offsets` in shared memory, and calls add_term(code, echo) with both
/// moved on by each term of a sum in turn. `room` is the spread of offsets that add_term may read.
template <class AddTerm>
__device__ __forceinline__ void for_each_term(const Decimation& job, Index first_column,
                                              int columns, Range offsets, int room,
                                              const AddTerm& add_term) {
  extern __shared__ float4 shared[];
  const int decimation = job.batch.decimation;
  const int width = columns * decimation;
  Complex64* code = reinterpret_cast<Complex64*>(shared);
  Complex64* echo = code + width;
  for (Index pulse = job.pulses().begin; pulse < job.pulses().end; ++pulse) {
    const Index position = job.code_position(pulse, first_column);
    if (position <= -width || position >= job.batch.code_length) continue;
    const int begin = max(-position, Index{0});
    const int end = min(job.batch.code_length - position, Index{width});
    __syncthreads();
    stage(code, width, job.batch.codes + pulse * job.batch.code_length + position, begin, end);
    stage(echo, width + room,
          job.batch.samples + pulse * job.batch.sample_stride + offsets.begin + position, begin,
          end + offsets.size());
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    if (decimation % 2 != 0) {
#pragma unroll 2
      for (int i = 0; i < decimation; ++i) add_term(code + i, echo + i);
    } else {
      // Neighbouring columns would meet in a bank, so they start at different terms.
      int i = threadIdx.x % 16 * min(16, decimation & -decimation) / 16;
#pragma unroll 1
      for (int n = 0; n < decimation; ++n, i = i + 1 < decimation ? i + 1 : 0) {
        add_term(code + i, echo + i);
      }
    }
  }
}

/// 32 columns of kWarps * Gates neighbouring gates, whose samples are staged once for all of them.
/// A lane takes one column. Does nothing, and returns false, if the gates lie too far apart.
template <int Gates>
__device__ __forceinline__ bool decimate_staged(const Decimation& job, Index first_gate,
                                                Index first_column) {
  const Range offsets = offsets_of(job, first_gate, kWarps * Gates);
  if (offsets.size() > kStagedSpread) return false;
  const int own = threadIdx.x * static_cast<int>(job.batch.decimation);
  const Index gate = first_gate + threadIdx.y * Gates;
  int windows[Gates];
  for (int g = 0; g < Gates; ++g) windows[g] = job.offset(gate + g) - offsets.begin + own;
  Complex64 sums[Gates] = {};
  for_each_term(job, first_column, kLanes, offsets, offsets.size(),
                [&](const Complex64* code, const Complex64* echo) {
                  for (int g = 0; g < Gates; ++g) add_product(sums[g], echo[windows[g]], code[own]);
                });
  for (int g = 0; g < Gates; ++g) job.store(gate + g, first_column + threadIdx.x, sums[g]);
  return true;
}

/// A whole tile whose gates are one decimation apart, as when sr is the decimation; false for any
/// other. Gate g and column c then share their samples with all others of the same g + c, so a
/// lattice of 4 x 4 sums needs only seven of them for each term.
__device__ __forceinline__ bool decimate_lattice(const Decimation& job, Index first_gate,
                                                 Index first_column) {
  constexpr int kPitch = 16;
  constexpr int kSide = kTileColumns / kPitch;
  static_assert(kTileColumns == kGatesPerBlock && kPitch * kPitch == kLanes * kWarps);
  const int decimation = job.batch.decimation;
  const int gates = min(Index{kGatesPerBlock}, job.batch.gates - first_gate);
  const Index origin = job.offset(first_gate);
  bool regular = decimation <= kLongestLatticeSum;
  for (int g = threadIdx.x; g < gates; g += kLanes) {
    regular = regular && job.offset(first_gate + g) == origin + g * decimation;
  }
  if (!__all_sync(~0U, regular)) return false;

  const int column = threadIdx.x % kPitch;
  const int gate = (threadIdx.y * kLanes + threadIdx.x) / kPitch;
  Complex64 sums[kSide][kSide] = {};
  for_each_term(job, first_column, kTileColumns, {origin, origin + (gates - 1) * decimation},
                (kGatesPerBlock - 1) * decimation,
                [&](const Complex64* code, const Complex64* echo) {
                  for (int g = 0; g < kSide; ++g) {
                    for (int c = 0; c < kSide; ++c) {
                      add_product(sums[g][c], echo[(gate + column + (g + c) * kPitch) * decimation],
                                  code[(column + c * kPitch) * decimation]);
                    }
                  }
                });
  for (int g = 0; g < kSide; ++g) {
    for (int c = 0; c < kSide; ++c) {
      job.store(first_gate + gate + g * kPitch, first_column + column + c * kPitch, sums[g][c]);
    }
  }
  return true;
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
__device__ __forceinline__ void decimate_strip(const Decimation& job, Index first_gate,
                                               Index column) {
  if (column >= job.nfft || decimate_staged<kGatesPerWarp>(job, first_gate, column)) return;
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

__global__ void __launch_bounds__(kLanes* kWarps, 4) decimate_short(const Decimation job) {
  const Index first_gate = Index{blockIdx.x} * kGatesPerBlock;
  for (Index tile = blockIdx.y; tile * kTileColumns < job.nfft; tile += gridDim.y) {
    if (decimate_lattice(job, first_gate, tile * kTileColumns)) continue;
#pragma unroll 1
    for (int strip = 0; strip < kTileColumns; strip += kLanes) {
      decimate_strip(job, first_gate, tile * kTileColumns + strip);
    }
  }
}

__global__ void __launch_bounds__(kLanes* kWarps, 2) decimate_long(const Decimation job) {
  const Index gate = Index{blockIdx.x} * kGatesPerBlock + threadIdx.y * kGatesPerWarp;
  if (gate >= job.batch.gates) return;
  for (Index column = blockIdx.y; column < job.nfft; column += gridDim.y) {
    decimate_direct<kGatesPerWarp, kLanes>(job, gate, column);
  }
}

constexpr Index kLargestGrid = 65535;

void launch_decimation(const Decimation& job, cudaStream_t stream) {
  const bool staged = job.batch.decimation <= kLongestStagedSum;
  const dim3 block(kLanes, kWarps);
  const dim3 grid(divide_up(job.batch.gates, kGatesPerBlock),
                  std::min(divide_up(job.nfft, staged ? kTileColumns : 1), kLargestGrid),
                  job.first_block ? 1 : job.batch.pulses);
  if (staged) {
    const Index decimation = job.batch.decimation;
    const Index lattice = decimation <= kLongestLatticeSum ? 3 * kTileColumns * decimation : 0;
    const Index shared =
        std::max(lattice, 2 * kLanes * decimation + kStagedSpread) * sizeof(Complex64);
    decimate_short<<<grid, block, shared, stream>>>(job);
  } else {
    decimate_long<<<grid, block, 0, stream>>>(job);
  }
}

}  // namespace

void decimate_on_cuda(const PulseBatch& batch, const Index* first_block, Index nfft,
                      Complex64* series, bool first, CUstream_st* stream) {
  launch_decimation({batch, first_block, nfft, series, first}, stream);
}

void decimate_each_on_cuda(const PulseBatch& batch, Index nfft, Complex64* series,
                           CUstream_st* stream) {
  for (Index done = 0; done < batch.pulses; done += kLargestGrid) {
    PulseBatch part = batch;
    part.samples += done * batch.sample_stride;
    part.codes += done * batch.code_length;
    part.pulses = std::min(kLargestGrid, batch.pulses - done);
    launch_decimation({part, nullptr, nfft, series + done * batch.gates * nfft, true}, stream);
  }
}

}  // namespace gpuproc
