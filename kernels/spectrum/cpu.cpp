#include <cstring>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "kernels/spectrum/kernel.hpp"

namespace gpuproc {
namespace {

constexpr Index kSamplesPerTask = 32 * kKiB;

GPUPROC_VECTORISED void add_power(const Complex64* __restrict bins, Index count, double weight,
                                  double* __restrict sums) {
  for (Index k = 0; k < count; ++k) sums[k] += weight * power(bins[k]);
}

GPUPROC_VECTORISED void scale_sums(const double* __restrict sums, double scale, Index count,
                                   float* __restrict means) {
  for (Index k = 0; k < count; ++k) means[k] = static_cast<float>(sums[k] * scale);
}

void form_series(const PulseBatch& batch, Index gate, Index pulse, Index nfft, Complex64* series) {
  if (batch.decimation > 1) {
    std::memset(series, 0, nfft * sizeof(Complex64));
    add_blocks(batch, {gate, gate + 1}, pulse, series, nfft);
    return;
  }
  multiply_series(batch.samples + pulse * batch.sample_stride + batch.gate_offsets[gate],
                  batch.codes + pulse * batch.code_length, batch.code_length, series);
  std::memset(series + batch.code_length, 0, (nfft - batch.code_length) * sizeof(Complex64));
}

/// All of a gate's pulses in turn, so that its product, bins and sums stay in one core's cache.
void sum_gate(const SumPowerKernel& kernel, Index gate, int worker) {
  const Fft& fft = kernel.fft;
  double* sums = kernel.sums + gate * fft.length;
  if (kernel.first) std::fill_n(sums, fft.length, 0.0);
  for (Index pulse = 0; pulse < kernel.batch.pulses; ++pulse) {
    const float weight = kernel.batch.weight(pulse, gate);
    if (weight == 0) continue;
    form_series(kernel.batch, gate, pulse, fft.length, fft.series_of(worker));
    (*fft.fftw)(fft.series_of(worker), fft.bins_of(worker));
    add_power(fft.bins_of(worker), fft.length, weight, sums);
  }
}

void average_gate(const MeanPowerKernel& kernel, Index gate) {
  const KeptBins& kept = kernel.kept;
  float* means = kernel.power + gate * kept.count;
  if (kernel.pulses_in(gate) == 0) {
    std::fill_n(means, kept.count, std::numeric_limits<float>::quiet_NaN());
    return;
  }
  const double scale = kernel.scale(gate);
  if (kept.width == 1) {
    const double* sums = kernel.sums + gate * kept.nfft;
    const Index before_wrap = std::min(kept.count, kept.nfft - kept.fft_index(0));
    scale_sums(sums + kept.fft_index(0), scale, before_wrap, means);
    scale_sums(sums, scale, kept.count - before_wrap, means + before_wrap);
    return;
  }
  for (Index frequency = 0; frequency < kept.count; ++frequency) {
    means[frequency] = static_cast<float>(kernel.sum_of(gate, frequency) * scale);
  }
}

}  // namespace

void run_on_cpu(const SumPowerKernel& kernel, ThreadPool& pool) {
  const PulseBatch& batch = kernel.batch;
  const Index grain =
      divide_up(kSamplesPerTask, batch.pulses * std::max(batch.code_length, kernel.fft.length));
  pool.for_each_on_workers(divide_up(batch.gates, grain), kernel.fft.workers,
                           [&](Index i, int worker) {
                             const Range gates = piece({0, batch.gates}, grain, i);
                             for (Index gate = gates.begin; gate < gates.end; ++gate)
                               sum_gate(kernel, gate, worker);
                           });
}

void run_on_cpu(const MeanPowerKernel& kernel, ThreadPool& pool) {
  if (kernel.pulses_out != nullptr) *kernel.pulses_out = kernel.pulses;
  const Index grain = divide_up(kSamplesPerTask, kernel.kept.count * kernel.kept.width);
  pool.for_each_piece(kernel.gates, grain, [&](Range gates) {
    for (Index gate = gates.begin; gate < gates.end; ++gate) average_gate(kernel, gate);
  });
}

}  // namespace gpuproc
