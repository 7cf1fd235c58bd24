#include "kernels/common/grid.cuh"
#include "kernels/fused/transforms.cuh"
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

/// Thread t holds the points t + kPencils * i, before and after. `flipped` alternates.
template <class Scheme>
__device__ __forceinline__ void transform(const fused::Member<Scheme>& member,
                                          Complex64 (&x)[Scheme::kRadix], bool flipped) {
  const int t = member.rank;
  Scheme::first_pass(x, t, member.twiddles, Scheme::pencil(member.cells, t, flipped));
  __syncthreads();
#pragma unroll 1
  for (int u = t; u < Scheme::kMiddlePencils; u += Scheme::kThreads)
    Scheme::middle_pass(member.cells, u);
  __syncthreads();
  Scheme::read(Scheme::pencil(member.cells, t, !flipped), x);
  Scheme::last_pass(x, t, member.twiddles);
}

template <class Scheme>
__global__ void __launch_bounds__(Scheme::kThreads) code_spectra(const Job job) {
  const fused::Member<Scheme> member;
  Complex64 x[Scheme::kRadix];
#pragma unroll
  for (int i = 0; i < Scheme::kRadix; ++i)
    x[i] = job.code(blockIdx.x, member.rank + i * Scheme::kPencils);
  fused::fill_twiddles<Scheme>(member.twiddles);
  __syncthreads();
  transform(member, x, false);
#pragma unroll
  for (int i = 0; i < Scheme::kRadix; ++i)
    job.spectrum(blockIdx.x)[member.rank + i * Scheme::kPencils] = x[i];
}

/// A block takes one segment. Its spectrum stays in the registers, and the inverse transform is a
/// forward one between two conjugations.
template <class Scheme>
__global__ void __launch_bounds__(Scheme::kThreads) compress_segments(const Job job) {
  const fused::Member<Scheme> member;
  const unsigned segments = job.segments;
  const Index pulse = blockIdx.x / segments;
  const Index first = blockIdx.x % segments * job.hop;
  const int held = min(job.sample_count - first, Index{Scheme::kLength});
  const Complex64* samples = job.samples + pulse * job.sample_count + first;
  Complex64 x[Scheme::kRadix];
#pragma unroll
  for (int i = 0; i < Scheme::kRadix; ++i) {
    const int index = member.rank + i * Scheme::kPencils;
    x[i] = index < held ? samples[index] : Complex64{};
  }
  fused::fill_twiddles<Scheme>(member.twiddles);
  __syncthreads();
  transform(member, x, false);
  const Complex64* spectrum = job.spectrum(pulse) + member.rank;
#pragma unroll
  for (int i = 0; i < Scheme::kRadix; ++i) x[i] = conj(x[i]) * spectrum[i * Scheme::kPencils];
  transform(member, x, true);

  const int sums = min(job.hop, Index{held});
  int gates[Scheme::kRadix];
#pragma unroll
  for (int i = 0; i < Scheme::kRadix; ++i) {
    const int index = member.rank + i * Scheme::kPencils;
    gates[i] = index < sums ? job.gate_at[first + index] : -1;
  }
  Complex64* out = job.out + pulse * job.gates;
#pragma unroll
  for (int i = 0; i < Scheme::kRadix; ++i) {
    if (gates[i] >= 0) out[gates[i]] = conj(x[i]) * (1.0F / Scheme::kLength);
  }
}

template <class Scheme>
void compress_fused(const CompressKernel& kernel, cudaStream_t stream) {
  static_assert(Scheme::kThreads == Scheme::kPencils);
  if (kernel.fft.length != Scheme::kLength) return;
  const Job job(kernel);
  const auto start = [&](auto* function, Index blocks) {
    fused::allow_shared_memory<Scheme>(function);
    function<<<blocks, Scheme::kThreads, Scheme::kSharedBytes, stream>>>(job);
  };
  if (!kernel.has_spectra) start(code_spectra<Scheme>, kernel.code_count);
  start(compress_segments<Scheme>, kernel.pulses * job.segments);
}

/// The steps around cuFFT, on row `row` of a batch that starts at code or segment `first`.
struct BatchStep {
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

/// Takes `steps` on each of `count` series, with a transform between every two.
void run_batches(const CompressKernel& kernel, Index count,
                 std::initializer_list<BatchStep::Kind> steps, cudaStream_t stream) {
  const Fft& fft = kernel.fft;
  for (Index first = 0; first < count; first += fft.cufft->batch()) {
    for (const BatchStep::Kind kind : steps) {
      if (kind != *steps.begin()) (*fft.cufft)(fft.scratch, fft.work, stream);
      launch_cells({std::min(fft.cufft->batch(), count - first), fft.length}, block_for(fft.length),
                   stream, BatchStep{Job(kernel), kind, fft.scratch, fft.length, first});
    }
  }
}

}  // namespace

void run_on_cuda(const CompressKernel& kernel, CUstream_st* stream) {
  if (kernel.fft.length == 0) {
    launch_cells({kernel.pulses, kernel.gates}, block_for(kernel.gates), stream,
                 DirectSum{Job(kernel), kernel.offsets});
  } else if (kernel.fft.path == FftPath::fused) {
    compress_fused<fused::Scheme<16, 4>>(kernel, stream);
    compress_fused<fused::Scheme<16, 16>>(kernel, stream);
    compress_fused<fused::Scheme<16, 32>>(kernel, stream);
  } else {
    using enum BatchStep::Kind;
    if (!kernel.has_spectra)
      run_batches(kernel, kernel.code_count, {kLoadCode, kStoreSpectrum}, stream);
    run_batches(kernel, kernel.pulses * kernel.segments(), {kLoadSegment, kMultiply, kStoreSums},
                stream);
  }
}

}  // namespace gpuproc
