#include "ops/polsar/matrices/nonlocal.hpp"

#include <cmath>

#include "ops/polsar/matrices/wishart.hpp"

namespace gpuproc::polsar {
namespace {

/// The variance of a sum of `patch` terms in a line, over that of one. Neighbours share speckle,
/// by nature or after a boxcar, and their terms correlate as the square of that share.
double variance_factor(Index patch, const Correlation& along, Index looks, Index boxcar) {
  double factor = 0;
  for (Index apart = 1 - patch; apart < patch; ++apart) {
    const double shared =
        along.covariance(looks * boxcar, looks * apart) / along.covariance(looks * boxcar, 0);
    factor += static_cast<double>(patch - std::abs(apart)) * shared * shared;
  }
  return factor;
}

}  // namespace

NonLocal completed_nonlocal(const Averaging& averaging, const Speckle& speckle) {
  NonLocal filter = averaging.nonlocal.value();
  if (filter.limit) return filter;
  const double looks = averaging.equivalent_looks.value();
  // On uniform speckle, each term of a patch's distance is this test's statistic over the looks.
  // A lower limit leaves more speckle, and a higher one blurs edges.
  constexpr double kDeviations = 0.75;
  const EqualityTest test(averaging.kind, {{2, looks}});
  const double variance =
      test.variance() *
      variance_factor(filter.patch, speckle.down, averaging.looks.rows, averaging.window.rows) *
      variance_factor(filter.patch, speckle.across, averaging.looks.columns,
                      averaging.window.columns);
  const auto terms = static_cast<double>(filter.patch * filter.patch);
  filter.limit = (terms * test.mean() + kDeviations * std::sqrt(variance)) / looks;
  // Speckle is this bright in about one pixel of a million: its cube root is nearly normal.
  const double brightest = 30 * std::log10(1 - 1 / (9 * looks) + 5.2 / std::sqrt(9 * looks));
  filter.target_decibels =
      filter.target_decibels.value_or(std::max(std::round(10 * brightest) / 10, 6.0));
  return filter;
}

}  // namespace gpuproc::polsar
