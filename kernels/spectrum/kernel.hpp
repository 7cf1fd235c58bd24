#pragma once

#include "kernels/fft/fft.hpp"
#include "kernels/pulsed/batch.hpp"

namespace gpuproc {

/// Adds each pulse's weighted |FFT(decimated products)|^2 to sums (gates, fft.length), in the
/// FFT's order.
struct SumPowerKernel {
  PulseBatch batch;
  Fft fft;
  double* sums;
  bool first;  ///< The sums start from zero, whatever they hold.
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

/// Makes a period's sums into power (gates, kept.count): their mean over the pulses and each
/// frequency.
struct MeanPowerKernel {
  const double* sums;
  Index gates;
  KeptBins kept;
  Index pulses;  ///< With none, the power is NaN and the sums are not read.
  float* power;
  Index* pulses_out;                   ///< Gets `pulses`, unless it is null.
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
