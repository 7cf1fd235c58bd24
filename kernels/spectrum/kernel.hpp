#pragma once

#include "core/view.hpp"
#include "kernels/fft/fft.hpp"
#include "kernels/pulsed/batch.hpp"

namespace gpuproc {

/// Adds each pulse's weighted |FFT(decimated products)|^2 to sums (periods, gates, fft.length), in
/// the FFT's order.
struct SumPowerKernel {
  PulseBatch batch;
  Index period;  ///< The pulses that share their sums. The last period may have fewer.
  Fft fft;
  double* sums;
  bool first;  ///< The sums start from zero, whatever they hold.

  [[nodiscard]] Index periods() const { return divide_up(batch.pulses, period); }
  [[nodiscard]] Index sums_of_period() const { return batch.gates * fft.length; }
  [[nodiscard]] SumPowerKernel only(Index number) const {
    return {batch.part(piece({0, batch.pulses}, period, number), {0, batch.gates}), period, fft,
            sums + number * sums_of_period(), first};
  }
};

/// The bins that a map keeps, counted from the most negative frequency.
struct KeptBins {
  Index nfft;
  Index first_bin;
  Index width;  ///< Neighbours that are averaged into one frequency of the map.
  Index count;

  /// Where the FFT puts the kept bin number `bin`.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index fft_index(Index bin) const {
    const Index index = first_bin + bin - nfft / 2;
    return index < 0 ? index + nfft : index;
  }
};

/// Makes sums into power (gates, kept.count): their mean over the pulses and each frequency. The
/// gates may be those of several periods that have equally many pulses.
struct MeanPowerKernel {
  const double* sums;
  Index gates;
  KeptBins kept;
  Index pulses;  ///< With none, the power is NaN and the sums are not read.
  float* power;
  View<Index> pulses_out;              ///< Each gets `pulses`. There are no more than gates.
  const Index* gate_pulses = nullptr;  ///< If set, takes the place of `pulses` in each gate.

  [[nodiscard]] GPUPROC_HOST_DEVICE Index pulses_in(Index gate) const {
    return gate_pulses != nullptr ? gate_pulses[gate] : pulses;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE double scale(Index gate) const {
    return 1 / static_cast<double>(pulses_in(gate) * kept.width);
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE double sum_of(Index gate, Index frequency) const {
    double sum = 0;
    for (Index i = 0; i < kept.width; ++i) {
      sum += sums[gate * kept.nfft + kept.fft_index(frequency * kept.width + i)];
    }
    return sum;
  }
};

void run_on_cpu(const SumPowerKernel& kernel, ThreadPool& pool);
void run_on_cuda(const SumPowerKernel& kernel, CUstream_st* stream);
void run_on_cpu(const MeanPowerKernel& kernel, ThreadPool& pool);
void run_on_cuda(const MeanPowerKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
