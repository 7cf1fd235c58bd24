#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/complex.hpp"
#include "core/index.hpp"

namespace gpuproc::detect {

/// How the bins of a windowed FFT respond to a tone.
class Tone {
 public:
  struct Place {
    double offset = 0;  ///< In bins, from the strongest one.
    double error = 0;
    double gain = 1;  ///< The share of the tone's power that the strongest bin has.
  };

  /// The bins that place a tone lie `spacing` to either side of its strongest.
  Tone(std::span<const float> window, Index nfft, Index spacing);

  /// By the ratios of those two bins to the strongest, which has this `snr`.
  [[nodiscard]] Place place_of(std::array<Complex128, 2> ratios, double snr) const;
  /// The most amplitude that a tone leaves so many bins from its strongest, over its peak's.
  [[nodiscard]] double sidelobe(Index apart) const;

 private:
  /// The ratios for a tone at one offset. Those of noise have the inverse covariance `weights`,
  /// times the SNR: its diagonal, and then its entry above that.
  struct Node {
    std::array<Complex128, 2> ratios;
    std::array<double, 2> weights;
    Complex128 across;
    double gain;

    [[nodiscard]] double product(std::array<Complex128, 2> one,
                                 std::array<Complex128, 2> other) const;
  };

  Index nfft_;
  double step_;
  std::vector<Node> nodes_;
  std::vector<float> envelope_;  // By distance, up to half the bins.
};

}  // namespace gpuproc::detect
