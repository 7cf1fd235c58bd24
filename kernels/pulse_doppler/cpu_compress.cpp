#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/pulse_doppler/kernel.hpp"
#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc {
namespace {

GPUPROC_VECTORISED void conjugate_and_scale(const Complex64* __restrict values, float factor,
                                            Index count, Complex64* __restrict out) {
  for (Index i = 0; i < count; ++i) {
    out[i].re = values[i].re * factor;
    out[i].im = values[i].im * -factor;
  }
}

void compress_directly(const CompressKernel& kernel, Index pulse, Range gates) {
  constexpr Index kPiece = 512;
  const Complex64* samples = kernel.samples + pulse * kernel.sample_count;
  const Complex64* code = kernel.codes + pulse % kernel.code_count * kernel.code_length;
  for (Index gate = gates.begin; gate < gates.end; ++gate) {
    Complex128 sum{};
    for (Index j = 0; j < kernel.code_length; j += kPiece) {
      const Index count = std::min(kPiece, kernel.code_length - j);
      sum = sum + inner_product(samples + kernel.offsets[gate] + j, code + j, count);
    }
    kernel.out[pulse * kernel.gates + gate] = narrowed(sum);
  }
}

/// The inverse transform is a forward one between two conjugations.
void compress_segment(const CompressKernel& kernel, Index pulse, Index segment, int worker) {
  const Fft& fft = kernel.fft;
  const Index first = segment * kernel.hop();
  const Index* begin = std::lower_bound(kernel.offsets, kernel.offsets + kernel.gates, first);
  const Index* end = std::lower_bound(begin, kernel.offsets + kernel.gates, first + kernel.hop());
  if (begin == end) return;
  Complex64* series = fft.scratch_of(worker);
  const Complex64* samples = kernel.samples + pulse * kernel.sample_count + first;
  const Complex64* code = kernel.spectra + pulse % kernel.code_count * CpuFft::padded(fft.length);
  (*fft.cpu)({samples, std::min(fft.length, kernel.sample_count - first)}, series, series);
  (*fft.cpu)({series, fft.length, code, true}, series, series);

  Complex64* out = kernel.out + pulse * kernel.gates + (begin - kernel.offsets);
  const float factor = 1 / static_cast<float>(fft.length);
  if (end[-1] - *begin + 1 == end - begin) {
    return conjugate_and_scale(series + (*begin - first), factor, end - begin, out);
  }
  for (; begin != end; ++begin) *out++ = conj(series[*begin - first]) * factor;
}

}  // namespace

void run_on_cpu(const CompressKernel& kernel, ThreadPool& pool) {
  const Fft& fft = kernel.fft;
  if (fft.length == 0) {
    const Index grain = divide_up(64 * kKiB, kernel.code_length + 16);
    pool.for_each_piece(kernel.pulses * kernel.gates, grain, [&](Range cells) {
      for (Index pulse = cells.begin / kernel.gates; pulse * kernel.gates < cells.end; ++pulse) {
        const Index row = pulse * kernel.gates;
        compress_directly(kernel, pulse,
                          intersect({0, kernel.gates}, {cells.begin - row, cells.end - row}));
      }
    });
    return;
  }
  if (!kernel.has_spectra) {
    pool.for_each_on_workers(kernel.code_count, fft.workers, [&](Index code, int worker) {
      (*fft.cpu)({kernel.codes + code * kernel.code_length, kernel.code_length},
                 kernel.spectra + code * CpuFft::padded(fft.length), fft.scratch_of(worker));
    });
  }
  const Index segments = kernel.segments();
  pool.for_each_on_workers(kernel.pulses * segments, fft.workers, [&](Index i, int worker) {
    compress_segment(kernel, i / segments, i % segments, worker);
  });
}

}  // namespace gpuproc
