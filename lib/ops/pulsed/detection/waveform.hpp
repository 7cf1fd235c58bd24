#pragma once

#include "core/view.hpp"
#include "ops/fft_cache.hpp"

namespace gpuproc::detect {

/// A row for each code: the conjugate of its correlation with itself, from a lag of 0 on. It is
/// circular, so the `row_length` must exceed the code's by the lags that are wanted.
[[nodiscard]] std::vector<Complex64> autocorrelations(View<const Complex64, 2> codes,
                                                      Index row_length, FftCache& ffts);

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
