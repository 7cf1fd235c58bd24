#pragma once

#include <limits>

#include "core/view.hpp"
#include "kernels/common/team.hpp"
#include "kernels/spectrum/kernel.hpp"

namespace gpuproc {

/// The number of a pair of `channels`, of which `first` is the lower.
[[nodiscard]] GPUPROC_HOST_DEVICE Index pair_of(Index first, Index second, Index channels) {
  return first * (2 * channels - first - 1) / 2 + second - first - 1;
}

/// Adds each pulse's weighted conj(X_first) X_second to the sums of every pair of channels.
struct SumCrossKernel {
  /// The batch has a gate for each channel of each real gate, with the channels running fastest.
  /// Its weights are given for the real gates alone.
  PulseBatch batch;
  Index channels;
  Fft fft;
  View<Complex64, 3> bins;   ///< Scratch of the CPU, (fft.workers, channels, fft.length).
  View<Complex128, 3> sums;  ///< (gates, pairs, fft.length), in the FFT's order.
};

/// Makes a period's sums into their means, as MeanPowerKernel does.
struct MeanCrossKernel {
  View<const Complex128, 3> sums;
  KeptBins kept;
  Index pulses;
  const Index* gate_pulses;  ///< If set, takes the place of `pulses` in each gate.
  View<Complex64, 3> cross;  ///< (pairs, rows, kept.count)
  Index first_row;

  [[nodiscard]] Extent cells() const { return {sums.shape[0], sums.shape[1]}; }
  [[nodiscard]] Index cell_work() const { return kept.count * kept.width; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index gate, Index pair, const Team& team) const {
    const Index terms = (gate_pulses != nullptr ? gate_pulses[gate] : pulses) * kept.width;
    const double scale =
        terms > 0 ? 1 / static_cast<double>(terms) : std::numeric_limits<double>::quiet_NaN();
    const Complex128* own = sums[gate][pair];
    Complex64* means = cross[pair][first_row + gate];
    team.each({0, kept.count}, [&](Index frequency) {
      Complex128 sum{};
      for (Index i = 0; i < kept.width; ++i)
        sum = sum + own[kept.fft_index(frequency * kept.width + i)];
      means[frequency] = narrowed(sum * scale);
    });
  }
};

void run_on_cpu(const SumCrossKernel& kernel, ThreadPool& pool);
void run_on_cuda(const SumCrossKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
