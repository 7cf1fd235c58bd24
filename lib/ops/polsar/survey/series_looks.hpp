#pragma once

#include <optional>

#include "ops/polsar/survey/speckle.hpp"

namespace gpuproc::polsar {

/// In a mean of correlated pixels, the test finds about this many looks more than the variance
/// shows, whatever the size of the window.
constexpr double kExtraLooks = 0.5;

struct MeasuredLooks {
  double looks = 1;
  double error = 1;           ///< Relative.
  double cost_of_ground = 1;  ///< See Ground::cost().
};

/// The looks with which the omnibus test, after a mean over a `window` of whole blocks of `looks`,
/// flags 1% of the ground that did not change. Nothing if the sample is too small, or its dates
/// share their speckle.
///
/// Correlated or textured pixels do not average to a Wishart matrix, so no moment gives that number
/// for every size of matrix and series. It is fitted to the test's own statistic, on windows whose
/// surroundings show no change but one of gain, which is taken out.
[[nodiscard]] std::optional<MeasuredLooks> measure_series_looks(const Sample& sample,
                                                                const Speckle& speckle,
                                                                Extent window, Extent looks);

}  // namespace gpuproc::polsar
