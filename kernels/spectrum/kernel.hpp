#pragma once

#include "kernels/fft/fft.hpp"
#include "kernels/pulsed/batch.hpp"

namespace gpuproc {

/// Adds each pulse's |FFT(decimated products)|^2 to sums (gates, fft.length), in the FFT's order.
struct SumPowerKernel {
  PulseBatch batch;
  Fft fft;
  Complex64* fused_scratch;
  double* sums;
  bool first;  ///< The sums start from zero, whatever they hold.
};

/// The lines that a map keeps, counted from the most negative frequency.
struct Bins {
  Index nfft;
  Index first_line;
  Index width;  ///< Lines in a bin.
  Index count;

  /// Where the FFT puts the kept line number `line`.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index fft_index(Index line) const {
    const Index index = first_line + line - nfft / 2;
    return index < 0 ? index + nfft : index;
  }
};

/// Makes a period's sums into power (gates, bins.count): their mean over the pulses and each bin.
struct MeanPowerKernel {
  const double* sums;
  Index gates;
  Bins bins;
  Index pulses;  ///< With none, the power is NaN and the sums are not read.
  float* power;
  Index* pulses_out;  ///< Gets `pulses`, unless it is null.

  [[nodiscard]] GPUPROC_HOST_DEVICE double scale() const {
    return 1 / static_cast<double>(pulses * bins.width);
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE double sum_of(Index gate, Index bin) const {
    double sum = 0;
    for (Index i = 0; i < bins.width; ++i) {
      sum += sums[gate * bins.nfft + bins.fft_index(bin * bins.width + i)];
    }
    return sum;
  }
};

void run_on_cpu(const SumPowerKernel& kernel, ThreadPool& pool);
void run_on_cuda(const SumPowerKernel& kernel, CUstream_st* stream);
void run_on_cpu(const MeanPowerKernel& kernel, ThreadPool& pool);
void run_on_cuda(const MeanPowerKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
