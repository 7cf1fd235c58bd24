#pragma once

#include <vector>

#include "kernels/covariance/matrix.hpp"

namespace gpuproc::polsar {

/// The looks below which a matrix is singular.
[[nodiscard]] inline int least_looks(MatrixKind kind) {
  return is_diagonal(kind) ? 1 : order_of(kind);
}

/// The likelihood-ratio test that groups of complex Wishart matrices have one mean. Its statistic
/// is minus the ratio's logarithm.
class EqualityTest {
 public:
  /// `count` groups of `looks` looks each.
  struct Groups {
    double count;
    double looks;
  };

  EqualityTest(MatrixKind kind, std::vector<Groups> groups);

  /// Of the statistic, if the means are equal.
  [[nodiscard]] double mean() const { return cumulants(0).slope; }
  [[nodiscard]] double variance() const { return cumulants(0).curvature; }

  /// The chance of a larger statistic, if the means are equal.
  [[nodiscard]] double p_value(double statistic) const;
  /// The statistic that has this p-value.
  [[nodiscard]] double critical(double p) const;

 private:
  /// The logarithm of the statistic's moment generating function, and its first two derivatives.
  struct Cumulants {
    double value = 0;
    double slope = 0;
    double curvature = 0;
  };

  [[nodiscard]] Cumulants cumulants(double t) const;
  [[nodiscard]] double by_series(double statistic) const;
  [[nodiscard]] double by_saddle_point(double statistic) const;

  int order_;                   // Of each independent block;
  double blocks_;               // a diagonal matrix has one for each channel.
  std::vector<Groups> groups_;  // The last is all of them together, with a count of -1.
  double freedom_ = 0;
  double rho_ = 1;
  double omega_ = 0;
  bool series_holds_ = true;
};

}  // namespace gpuproc::polsar
