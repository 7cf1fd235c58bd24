#pragma once

#include <optional>
#include <vector>

#include "kernels/fft/lanes.hpp"

namespace gpuproc::lanes {

/// Transforms the series of all lanes in place, in passes that decimate in frequency.
class LaneFft {
 public:
  /// The work for one point, in about the CPU's operations. None if a prime factor is too large.
  [[nodiscard]] static std::optional<double> cost(Index length);

  /// The length must have a cost.
  explicit LaneFft(Index length);

  void operator()(Lanes* values) const { run_from(0, values, length_of(places_)); }

  /// The place at which each frequency ends up.
  [[nodiscard]] const int* places() const { return places_.data(); }

 private:
  struct Pass {
    int radix;
    Index span;                       ///< The distance between the inputs of a butterfly.
    std::vector<Complex64> twiddles;  ///< (span, radix - 1)
    std::vector<Complex64> roots;     ///< The radix's roots of unity.
  };

  void run_from(std::size_t first, Lanes* values, Index length) const;

  std::vector<Pass> passes_;
  std::vector<int> places_;
};

}  // namespace gpuproc::lanes
