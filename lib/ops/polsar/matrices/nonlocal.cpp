#include "ops/polsar/matrices/nonlocal.hpp"

#include <cmath>

#include "core/error.hpp"
#include "ops/polsar/inputs/scene_survey.hpp"
#include "ops/polsar/matrices/wishart.hpp"

namespace gpuproc::polsar {
namespace {

/// The variance of a sum of `patch` terms in a line, over that of one. After a boxcar, neighbours
/// share pixels, and their terms correlate as the square of that share.
double variance_factor(Index patch, Index boxcar) {
  double factor = 0;
  for (Index apart = 1 - patch; apart < patch; ++apart) {
    const double shared = static_cast<double>(std::max<Index>(boxcar - std::abs(apart), 0)) /
                          static_cast<double>(boxcar);
    factor += static_cast<double>(patch - std::abs(apart)) * shared * shared;
  }
  return factor;
}

}  // namespace

NonLocal completed_nonlocal(const Scene& scene, const Averaging& averaging) {
  NonLocal filter = averaging.nonlocal.value();
  if (averaging.kind == MatrixKind::c4) {
    throw UsageError(About{"nonlocal"}, "--nonlocal does not take C4; pass --matrix C3 or T3");
  }
  const double looks =
      averaging.enl.value_or(averaging.looks_of(scene) * averaging.window_pixels());
  const int least = least_looks(averaging.kind);
  const bool may_have_more = scene.matrices && !averaging.enl && !is_single_look(scene);
  if (filter.limit && (looks >= least || may_have_more)) return filter;
  if (looks < least) {
    throw UsageError(
        About{"nonlocal"},
        "--nonlocal needs matrices of full rank, which for {} takes {} looks, and these have "
        "{}; add --looks {} or --boxcar 3{}",
        to_string(averaging.kind), least, looks, least == 2 ? "2x1" : "2x2",
        may_have_more ? ", or give the input's own looks with --enl" : "");
  }
  // On uniform speckle, each term of a patch's distance is this test's statistic over the looks.
  // A lower limit leaves more speckle, and a higher one blurs edges.
  constexpr double kDeviations = 0.75;
  const EqualityTest test(averaging.kind, {{2, looks}});
  const double variance = test.variance() * variance_factor(filter.patch, averaging.window.rows) *
                          variance_factor(filter.patch, averaging.window.columns);
  const auto terms = static_cast<double>(filter.patch * filter.patch);
  filter.limit = (terms * test.mean() + kDeviations * std::sqrt(variance)) / looks;
  // Speckle is this bright in about one pixel of a million: its cube root is nearly normal.
  const double brightest = 30 * std::log10(1 - 1 / (9 * looks) + 5.2 / std::sqrt(9 * looks));
  filter.target_decibels =
      filter.target_decibels.value_or(std::max(std::round(10 * brightest) / 10, 6.0));
  return filter;
}

}  // namespace gpuproc::polsar
