#include "kernels/fused/fused.hpp"

namespace gpuproc {
namespace {

constexpr int kLanes = 32;
constexpr int kWarps = 8;
constexpr int kGatesPerWarp = 8;
constexpr int kGatesPerBlock = kWarps * kGatesPerWarp;
constexpr int kLongestStagedSum = 48;  // Longer sums fill a warp by themselves.
constexpr int kStagedSpread = 2560;    // The most that staged gates' offsets may differ by.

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

/// 32 columns of kWarps * Gates neighbouring gates, whose samples are staged once for all of them.
/// A lane takes one column. Does nothing, and returns false, if the gates lie too far apart.
template <int Gates>
__device__ bool decimate_staged(const Decimation& job, Index first_gate, Index first_column) {
  extern __shared__ float4 shared[];
  const Range offsets = offsets_of(job, first_gate, kWarps * Gates);
  if (offsets.size() > kStagedSpread) return false;
  const int decimation = job.batch.decimation;
  const int width = kLanes * decimation;
  const int spread = offsets.size();
  const int lane = threadIdx.x;
  const int thread = threadIdx.y * kLanes + lane;
  const Index gate = first_gate + threadIdx.y * Gates;
  Complex64* code = reinterpret_cast<Complex64*>(shared);
  Complex64* echo = code + width;
  const Complex64* windows[Gates];
  for (int g = 0; g < Gates; ++g) {
    windows[g] = echo + static_cast<int>(job.offset(gate + g) - offsets.begin) + lane * decimation;
  }
  // With an even decimation, lanes would meet in a bank; they start at different terms instead.
  const int start = lane % 16 * min(16, decimation & -decimation) / 16;

  Complex64 sums[Gates] = {};
  for (Index pulse = job.pulses().begin; pulse < job.pulses().end; ++pulse) {
    const Index position = job.code_position(pulse, first_column);
    if (position <= -width || position >= job.batch.code_length) continue;
    const int begin = max(-position, Index{0});
    const int end = min(job.batch.code_length - position, Index{width});
    const Complex64* codes = job.batch.codes + pulse * job.batch.code_length + position;
    const Complex64* samples =
        job.batch.samples + pulse * job.batch.sample_stride + offsets.begin + position;
    __syncthreads();
#pragma unroll 4
    for (int i = begin + thread; i < end; i += kLanes * kWarps) code[i] = codes[i];
#pragma unroll 10
    for (int i = begin + thread; i < end + spread; i += kLanes * kWarps) echo[i] = samples[i];
    __syncthreads();

    const int terms = lane * decimation < begin ? 0 : min(decimation, end - lane * decimation);
    const auto add_term = [&](int i) {
      const Complex64 factor = code[lane * decimation + i];
#pragma unroll
      for (int g = 0; g < Gates; ++g) add_product(sums[g], windows[g][i], factor);
    };
#pragma unroll 4
    for (int i = start; i < terms; ++i) add_term(i);
#pragma unroll 1
    for (int i = 0; i < min(start, terms); ++i) add_term(i);
  }
  for (int g = 0; g < Gates; ++g) job.store(gate + g, first_column + lane, sums[g]);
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

__global__ void __launch_bounds__(kLanes* kWarps, 4) decimate_short(const Decimation job) {
  const Index first_gate = Index{blockIdx.x} * kGatesPerBlock;
  const Index end_gate = min(first_gate + kGatesPerBlock, job.batch.gates);
  for (Index column = Index{blockIdx.y} * kLanes; column < job.nfft; column += gridDim.y * kLanes) {
    if (decimate_staged<kGatesPerWarp>(job, first_gate, column)) continue;
    for (Index gate = first_gate; gate < end_gate; gate += kWarps) {
      if (decimate_staged<1>(job, gate, column)) continue;
      constexpr int kWidth = 4;  // Lanes that share a 32-byte sector.
      for (int i = threadIdx.x / kWidth; i < kLanes; i += kLanes / kWidth) {
        decimate_direct<1, kWidth>(job, gate + threadIdx.y, column + i);
      }
    }
  }
}

__global__ void __launch_bounds__(kLanes* kWarps) decimate_long(const Decimation job) {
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
                  std::min(divide_up(job.nfft, staged ? kLanes : 1), kLargestGrid),
                  job.first_block ? 1 : job.batch.pulses);
  if (staged) {
    const Index shared = (2 * kLanes * job.batch.decimation + kStagedSpread) * sizeof(Complex64);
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
