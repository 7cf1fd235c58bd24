#pragma once

#include <array>
#include <vector>

#include "ops/polsar/inputs/tiles.hpp"

/// The arithmetic that the measurements of looks share.
namespace gpuproc::polsar {

/// One matrix of any kind but C4, in double precision, with its elements in the order of Matrix.
struct SmallMatrix {
  MatrixKind kind = MatrixKind::c3;
  std::array<double, 9> element{};

  [[nodiscard]] static SmallMatrix at(const MatrixImage& image, Index pixel);

  /// Adds `other`, with the amplitude of each of its channels times a factor.
  void add(const SmallMatrix& other, const std::array<double, 4>& factors);
  /// These two logarithms are finite only if the matrix is valid and has full rank.
  [[nodiscard]] double ln_det() const;
  [[nodiscard]] double ln_diagonal() const;
};

/// The value below which that `share` of the `values` lie, which must not be empty. It may
/// reorder them.
[[nodiscard]] double quantile(std::vector<float>& values, double share);

/// Speckle whose looks seem to be more than this is none.
constexpr double kMostLooks = 1e5;

/// The looks L of independent intensities, from the median size of ln(a / b) for two `terms`, or of
/// ln(a / b) - ln(c / d) for four.
[[nodiscard]] double looks_of_log_ratios(double median_size, int terms);

/// Rounds to three digits, so that a measured number is short in the log and in the record.
[[nodiscard]] double rounded_looks(double looks);

}  // namespace gpuproc::polsar
