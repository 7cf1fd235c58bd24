#pragma once

#include <span>
#include <vector>

namespace gpuproc::polsar {

/// The standard deviations that a tenth and a hundredth of normal values exceed.
constexpr double kTenth = 1.2816;
constexpr double kHundredth = 2.3263;

/// The test statistics of windows of one kind, most of which did not change.
struct Stratum {
  double share = 1;  ///< This kind's share of all windows.
  std::vector<float> statistics;
};

/// The value that 1% exceed, from those that a half and a tenth exceed. The statistic's cube root
/// is nearly normal, and its own far tail would be ruled by whatever small changes are left.
[[nodiscard]] double extrapolated_threshold(double median, double upper_tenth);

/// The value that 1% exceed in a mixture of `strata`, none of which is empty, without their
/// outliers. On uniform speckle, the statistic has `freedom` degrees of freedom.
[[nodiscard]] double threshold_of(std::span<const Stratum> strata, double freedom);

}  // namespace gpuproc::polsar
