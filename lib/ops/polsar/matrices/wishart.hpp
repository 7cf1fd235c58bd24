#pragma once

#include <functional>
#include <vector>

#include "kernels/covariance/matrix.hpp"

namespace gpuproc::polsar {

/// The looks below which a matrix is singular.
[[nodiscard]] inline int least_looks(MatrixKind kind) {
  return is_diagonal(kind) ? 1 : order_of(kind);
}

/// Correlated pixels can give matrices of full rank with fewer equivalent looks than that, but the
/// Wishart distribution ends at one look less.
[[nodiscard]] inline double fewest_looks_for_a_test(MatrixKind kind) {
  return least_looks(kind) - (is_diagonal(kind) ? 0.5 : 0.7);
}

/// The omnibus statistic of so many dates is nearly chi-squared if it is given this many looks
/// fewer than the matrices have.
[[nodiscard]] inline double lost_looks(MatrixKind kind, double dates) {
  const double order = least_looks(kind);
  return (2 * order * order - 1) / (6 * order) * (1 + 1 / dates);
}

/// Where `function` falls through zero, to four digits; or the end that is nearest to that.
[[nodiscard]] double zero_of_falling(const std::function<double(double)>& function, double least,
                                     double most);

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

  /// The mean of the statistic, if the matrices' true means are equal.
  [[nodiscard]] double mean() const { return slope(0); }
  [[nodiscard]] double variance() const { return cumulants(0).curvature; }

  /// The chance of a larger statistic, if the means are equal.
  [[nodiscard]] double p_value(double statistic) const;
  /// The statistic that has this p-value.
  [[nodiscard]] double critical(double p) const;

 private:
  /// The logarithm of the statistic's moment generating function, and its second derivative.
  struct Cumulants {
    double value = 0;
    double curvature = 0;
  };

  [[nodiscard]] Cumulants cumulants(double t) const;
  /// The first derivative.
  [[nodiscard]] double slope(double t) const;
  [[nodiscard]] double by_series(double statistic) const;
  [[nodiscard]] double by_saddle_point(double statistic) const;

  int order_;                   // The order of each independent block of the matrix;
  double blocks_;               // a diagonal matrix has one for each channel.
  std::vector<Groups> groups_;  // The last is all of them together, with a count of -1.
  double freedom_ = 0;
  double rho_ = 1;
  double omega_ = 0;
  bool series_holds_ = true;
};

}  // namespace gpuproc::polsar
