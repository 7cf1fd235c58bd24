#pragma once

#include "kernels/fft/fft_input.hpp"
#include "kernels/fft/lane_fft.hpp"

namespace gpuproc::lanes {

/// The four-step transform of one series. The series is a matrix, whose columns and then rows go
/// through the lanes.
class SplitFft {
 public:
  struct Shape : Extent {
    double cost;  ///< The cost of the whole transform, in the units of LaneFft::cost.

    [[nodiscard]] Index length() const { return rows * columns; }
    /// The Lanes that a call works in.
    [[nodiscard]] Index work() const;
    /// The complex values in the tables.
    [[nodiscard]] Index tables() const;
  };

  /// The cheapest shape. None if a prime factor is too large.
  [[nodiscard]] static std::optional<Shape> shape_for(Index length);

  explicit SplitFft(Extent shape);

  /// `bins` may be the input's values.
  void operator()(const FftInput& input, Complex64* bins, Lanes* work) const;

 private:
  Extent shape_;
  LaneFft columns_;
  LaneFft rows_;
  /// A twiddle between the two is a product of these, which take a sixteenth of its own table.
  std::vector<Lanes> lane_twiddles_;       ///< For each row.
  std::vector<Complex64> group_twiddles_;  ///< (groups of columns, rows)
};

}  // namespace gpuproc::lanes
