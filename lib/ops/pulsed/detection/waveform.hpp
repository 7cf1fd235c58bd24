#pragma once

#include "ops/fft_cache.hpp"

namespace gpuproc::detect {

/// The conjugate of a code's correlation with itself, from a lag of 0 on. It is circular, so the
/// transform must be longer than the code by the lags that are wanted.
[[nodiscard]] std::vector<Complex64> autocorrelation(const Complex64* code, Index length,
                                                     const CpuFft& fft);

/// What a code's ambiguity function says of the targets that it can tell apart.
struct Waveform {
  Waveform(const Complex64* code, Index length, FftCache& ffts);

  /// The most power, as a share of the peak's, that a target leaves this many samples away or more.
  [[nodiscard]] double sidelobe_beyond(Index lag) const;
  /// The least distance beyond which its sidelobes stay below this share.
  [[nodiscard]] Index reach_of_sidelobes(double share) const;

  double resolution;         ///< In range; see resolution_of().
  double bandwidth = 1;      ///< The independent values of noise that it passes, for each sample.
  double mean_sidelobe = 0;  ///< The mean share of the peak's power within a code's length.
  /// A chirp's echo hardly changes if its delay grows by this much for each turn a sample that its
  /// frequency does. 0 for other codes.
  double coupling = 0;

 private:
  std::vector<float> envelope_;
};

}  // namespace gpuproc::detect
