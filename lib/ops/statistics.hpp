#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/index.hpp"

namespace gpuproc {

/// The median of the values that are not NaN, or NaN if there are none. It reorders them.
[[nodiscard]] double median_of(std::span<float> values);

/// The mean of `shape` exponential variables of mean 1 stays under this with that `chance`.
[[nodiscard]] double gamma_quantile(double shape, double chance);

/// The ratio that the mean of `shape` such variables, over the mean of `other` further ones,
/// exceeds with that `chance`.
[[nodiscard]] double gamma_ratio_passed(double shape, double other, double chance);

/// The first mean's median: ln 2 for one variable, 1 for many.
[[nodiscard]] double gamma_median(Index shape);

/// Where a rising function crosses zero, to within 1e-8; or the nearer end, if not between the
/// ends.
[[nodiscard]] double rising_root(const std::function<double(double)>& function, double low,
                                 double high);

/// The value that has this `share` of the others below it. It reorders `values`, which must be
/// numbers, and at least one.
[[nodiscard]] double quantile_of(std::vector<float>& values, double share);

}  // namespace gpuproc
