#include "kernels/common/grid.cuh"
#include "kernels/fused/cube.cuh"
#include "kernels/pulse_doppler/kernel.hpp"

namespace gpuproc {
namespace {

/// The kernel's arguments, without the plans that cannot go to the GPU.
struct Job {
  explicit Job(const CompressKernel& kernel)
      : samples(kernel.samples),
        sample_count(kernel.sample_count),
        codes(kernel.codes),
        one_code(kernel.code_count == 1),
        code_length(kernel.code_length),
        gate_at(kernel.gate_at),
        gates(kernel.gates),
        hop(kernel.hop()),
        segments(kernel.fft.length == 0 ? 0 : kernel.segments()),
        spectra(kernel.spectra),
        spectrum_stride(CpuFft::padded(kernel.fft.length)),
        out(kernel.out) {}

  /// Zero past the pulse's last.
  __device__ Complex64 sample(Index pulse, Index index) const {
    return index < sample_count ? samples[pulse * sample_count + index] : Complex64{};
  }
  __device__ Complex64 code(Index pulse, Index index) const {
    return index < code_length ? codes[(one_code ? 0 : pulse) * code_length + index] : Complex64{};
  }
  __device__ Complex64* spectrum(Index pulse) const {
    return spectra + (one_code ? 0 : pulse) * spectrum_stride;
  }
  /// Sum `index` of the segment that starts at sample `first`.
  __device__ void store(Index pulse, Index first, Index index, Complex64 sum) const {
    const int gate = index < hop && first + index < sample_count ? gate_at[first + index] : -1;
    if (gate >= 0) out[pulse * gates + gate] = sum;
  }

  const Complex64* samples;
  Index sample_count;
  const Complex64* codes;
  bool one_code;
  Index code_length;
  const int* gate_at;
  Index gates;
  Index hop;
  Index segments;
  Complex64* spectra;
  Index spectrum_stride;
  Complex64* out;
};

struct DirectSum {
  __device__ void operator()(Index pulse, Index gate) const {
    constexpr Index kRun = 256;  // Longer sums go on in double precision.
    Complex128 total{};
    for (Index first = 0; first < job.code_length; first += kRun) {
      Complex64 sum{};
      for (Index j = first; j < min(first + kRun, job.code_length); ++j) {
        sum = sum + job.sample(pulse, offsets[gate] + j) * conj(job.code(pulse, j));
      }
      total = total + Complex128{sum.re, sum.im};
    }
    job.out[pulse * job.gates + gate] = {static_cast<float>(total.re),
                                         static_cast<float>(total.im)};
  }

  Job job;
  const Index* offsets;
};

/// A block has one transform, and a thread for each pencil. Its shared memory holds the twiddles
/// and then the cube.
template <int R, int M>
struct Segment : fused::Cube<R, M> {
  using Shape = fused::Cube<R, M>;
  static constexpr int kThreads = Shape::kPencils;
  static constexpr int kSharedBytes = (Shape::kTwiddles + Shape::kCells) * sizeof(Complex64);

  __device__ static Complex64* twiddles() {
    extern __shared__ float4 shared[];
    return reinterpret_cast<Complex64*>(shared);
  }
  __device__ static Complex64* cells() { return twiddles() + Shape::kTwiddles; }
};

/// Thread t holds the points t + kPencils * i, before and after. `flipped` alternates.
template <class Shape>
__device__ __forceinline__ void transform(Complex64 (&x)[Shape::kRadix], bool flipped) {
  const int t = threadIdx.x;
  Shape::first_pass(x, t, Shape::twiddles(), Shape::pencil(Shape::cells(), t, flipped));
  __syncthreads();
#pragma unroll 1
  for (int u = t; u < Shape::kMiddlePencils; u += Shape::kThreads)
    Shape::middle_pass(Shape::cells(), u);
  __syncthreads();
  Shape::read(Shape::pencil(Shape::cells(), t, !flipped), x);
  Shape::last_pass(x, t, Shape::twiddles());
}

template <class Shape>
__global__ void __launch_bounds__(Shape::kThreads) code_spectra(const Job job) {
  const int t = threadIdx.x;
  Complex64 x[Shape::kRadix];
#pragma unroll
  for (int i = 0; i < Shape::kRadix; ++i) x[i] = job.code(blockIdx.x, t + i * Shape::kPencils);
  fused::fill_twiddles<Shape>(Shape::twiddles());
  __syncthreads();
  transform<Shape>(x, false);
#pragma unroll
  for (int i = 0; i < Shape::kRadix; ++i) job.spectrum(blockIdx.x)[t + i * Shape::kPencils] = x[i];
}

/// A block takes one segment. Its spectrum stays in the registers, and the inverse transform is a
/// forward one between two conjugations.
template <class Shape>
__global__ void __launch_bounds__(Shape::kThreads) compress_segments(const Job job) {
  const int t = threadIdx.x;
  const unsigned segments = job.segments;
  const Index pulse = blockIdx.x / segments;
  const Index first = blockIdx.x % segments * job.hop;
  const int held = min(job.sample_count - first, Index{Shape::kLength});
  const Complex64* samples = job.samples + pulse * job.sample_count + first;
  Complex64 x[Shape::kRadix];
#pragma unroll
  for (int i = 0; i < Shape::kRadix; ++i) {
    const int index = t + i * Shape::kPencils;
    x[i] = index < held ? samples[index] : Complex64{};
  }
  fused::fill_twiddles<Shape>(Shape::twiddles());
  __syncthreads();
  transform<Shape>(x, false);
  const Complex64* spectrum = job.spectrum(pulse) + t;
#pragma unroll
  for (int i = 0; i < Shape::kRadix; ++i) x[i] = conj(x[i]) * spectrum[i * Shape::kPencils];
  transform<Shape>(x, true);

  const int sums = min(job.hop, Index{held});
  int gates[Shape::kRadix];
#pragma unroll
  for (int i = 0; i < Shape::kRadix; ++i) {
    const int index = t + i * Shape::kPencils;
    gates[i] = index < sums ? job.gate_at[first + index] : -1;
  }
  Complex64* out = job.out + pulse * job.gates;
#pragma unroll
  for (int i = 0; i < Shape::kRadix; ++i) {
    if (gates[i] >= 0) out[gates[i]] = conj(x[i]) * (1.0F / Shape::kLength);
  }
}

template <class Shape>
void compress_fused(const CompressKernel& kernel, cudaStream_t stream) {
  if (kernel.fft.length != Shape::kLength) return;
  const Job job(kernel);
  const auto start = [&](auto* function, Index blocks) {
    cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         Shape::kSharedBytes);
    function<<<blocks, Shape::kThreads, Shape::kSharedBytes, stream>>>(job);
  };
  if (!kernel.has_spectra) start(code_spectra<Shape>, kernel.code_count);
  start(compress_segments<Shape>, kernel.pulses * job.segments);
}

/// The steps around cuFFT, on row `row` of a batch that starts at code or segment `first`.
struct StepCell {
  enum Kind { kLoadCode, kStoreSpectrum, kLoadSegment, kMultiply, kStoreSums };

  __device__ void operator()(Index row, Index i) const {
    Complex64& value = series[row * length + i];
    const Index pulse = (first + row) / job.segments;
    const Index start = (first + row) % job.segments * job.hop;
    if (kind == kLoadCode) value = job.code(first + row, i);
    if (kind == kStoreSpectrum) job.spectrum(first + row)[i] = value;
    if (kind == kLoadSegment) value = job.sample(pulse, start + i);
    if (kind == kMultiply) value = conj(value) * job.spectrum(pulse)[i];
    if (kind == kStoreSums) job.store(pulse, start, i, conj(value) * (1.0F / length));
  }

  Job job;
  Kind kind;
  Complex64* series;
  Index length;
  Index first;
};

BatchStep step_of(const CompressKernel& kernel, StepCell::Kind kind, cudaStream_t stream) {
  return [&kernel, kind, stream](Range rows) {
    const Fft& fft = kernel.fft;
    launch_cells({rows.size(), fft.length}, block_for(fft.length), stream,
                 StepCell{Job(kernel), kind, fft.scratch, fft.length, rows.begin});
  };
}

}  // namespace

void run_on_cuda(const CompressKernel& kernel, CUstream_st* stream) {
  if (kernel.fft.length == 0) {
    launch_cells({kernel.pulses, kernel.gates}, block_for(kernel.gates), stream,
                 DirectSum{Job(kernel), kernel.offsets});
  } else if (kernel.fft.path == FftPath::fused) {
    compress_fused<Segment<16, 4>>(kernel, stream);
    compress_fused<Segment<16, 16>>(kernel, stream);
    compress_fused<Segment<16, 32>>(kernel, stream);
  } else {
    using enum StepCell::Kind;
    const auto step = [&](StepCell::Kind kind) { return step_of(kernel, kind, stream); };
    if (!kernel.has_spectra)
      through_cufft(kernel.fft, kernel.code_count, stream, {step(kLoadCode), step(kStoreSpectrum)});
    through_cufft(kernel.fft, kernel.pulses * kernel.segments(), stream,
                  {step(kLoadSegment), step(kMultiply), step(kStoreSums)});
  }
}

}  // namespace gpuproc
