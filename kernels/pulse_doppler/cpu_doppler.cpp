#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/pulse_doppler/kernel.hpp"

namespace gpuproc {
namespace {

/// Neighbouring gates share their cache lines, so a thread takes many in a row.
constexpr Index kGatesAtOnce = 64;

GPUPROC_VECTORISED void scaled_powers(const Complex64* __restrict bins, float scale, Index count,
                                      bool adds, float* __restrict out) {
  if (adds) {
    for (Index i = 0; i < count; ++i) out[i] += power(bins[i]) * scale;
    return;
  }
  for (Index i = 0; i < count; ++i) out[i] = power(bins[i]) * scale;
}

/// `stage` is a copy, so that the compiler knows that writing the series does not change it.
void gather(const DopplerStage stage, Index map, Index gate, Complex64* __restrict series) {
  // The hardware does not follow so many rows at once, so their next cache lines are asked for.
  constexpr Index kPerLine = 64 / sizeof(Complex64);
  const Complex64* column = stage.compressed + map * stage.pulses * stage.gates + gate;
  for (Index pulse = gate % kPerLine; gate + 2 * kPerLine < stage.gates && pulse < stage.pulses;
       pulse += kPerLine) {
    __builtin_prefetch(column + pulse * stage.gates + 2 * kPerLine);
  }
  for (Index pulse = 0; pulse < stage.pulses; ++pulse)
    series[pulse] = stage.input(map, pulse, gate);
}

}  // namespace

void run_on_cpu(const MeanPulseKernel& kernel, ThreadPool& pool) {
  pool.for_each_piece(kernel.maps * kernel.gates, kGatesAtOnce, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      kernel.means[row] = kernel.mean(row / kernel.gates, row % kernel.gates);
    }
  });
}

void run_on_cpu(const DopplerKernel& kernel, ThreadPool& pool) {
  const Fft& fft = kernel.fft;
  const Range rows{0, kernel.maps * kernel.gates};
  const Index negative = fft.length / 2;
  const Index grain = std::clamp<Index>(64 * kKiB / fft.length, 1, kGatesAtOnce);
  const auto filter = [&](Index row, Complex64* room) {
    gather(kernel, row / kernel.gates, row % kernel.gates, room);
    return FftInput{room, kernel.pulses};
  };
  const auto store = [&](Index row, Complex64* bins) {
    const float scale =
        kernel.rules[row / kernel.gates * kernel.rule_stride + row % kernel.gates].scale;
    float* out = kernel.power + row * fft.length;
    scaled_powers(bins + fft.length - negative, scale * kernel.share, negative, kernel.adds, out);
    scaled_powers(bins, scale * kernel.share, fft.length - negative, kernel.adds, out + negative);
    for (Index line = 0; kernel.cube != nullptr && line < fft.length; ++line) {
      const Index bin = line < negative ? line + fft.length - negative : line - negative;
      kernel.cube[row * fft.length + line] = bins[bin] * std::sqrt(scale);
    }
  };
  pool.for_each_on_workers(divide_up(rows.size(), grain), fft.workers, [&](Index i, int worker) {
    fft.cpu->for_each(piece(rows, grain, i), fft.scratch_of(worker), filter, store);
  });
}

}  // namespace gpuproc
