#pragma once

#include <span>
#include <vector>

#include "core/complex.hpp"
#include "core/view.hpp"

namespace gpuproc::detect {

/// How the noise of several channels is correlated, scaled so that their mean power is 1.
class ChannelNoise {
 public:
  /// From `values`, (channel, cell). Cells that are far above the median hold echoes, and are left
  /// out. Too few cells give independent channels of equal power.
  explicit ChannelNoise(View<const Complex64, 2> values);

  [[nodiscard]] Index channels() const { return channels_; }
  /// E[z_row conj(z_column)]
  [[nodiscard]] Complex128 at(Index row, Index column) const {
    return matrix_[row * channels_ + column];
  }
  /// The noise in the sum of the channels, each times the conjugate of `beam`.
  [[nodiscard]] double power_in(std::span<const Complex128> beam) const;
  /// The mean power of so many independent channels passes a threshold as often as that of these
  /// does, where that happens with about this `chance`.
  [[nodiscard]] double independent_channels(double chance) const;

 private:
  Index channels_;
  std::vector<Complex128> matrix_;
};

/// `values` with a length of 1; the first channel alone if they are all zero.
[[nodiscard]] std::vector<Complex128> unit_beam(std::vector<Complex128> values);

}  // namespace gpuproc::detect
