#include "ops/polsar/survey/threshold.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/polsar/matrices/wishart.hpp"
#include "ops/polsar/survey/estimates.hpp"

namespace gpuproc::polsar {
namespace {

/// The normal distribution of a statistic's cube root.
struct CubeRoot {
  CubeRoot(double median, double upper_tenth)
      : mean(std::cbrt(median)),
        deviation(std::max((std::cbrt(upper_tenth) - mean) / kTenth, 1e-9)) {}

  [[nodiscard]] double statistic_at(double deviations) const {
    return std::pow(mean + deviations * deviation, 3);
  }
  [[nodiscard]] double chance_above(double statistic) const {
    return std::erfc((std::cbrt(statistic) - mean) / deviation / std::numbers::sqrt2) / 2;
  }

  double mean;
  double deviation;
};

/// Leaves out the changes that are too small to show in any neighbour. The limit for that starts
/// from the median alone, and rises as far as the statistics below it bear out.
CubeRoot fit_without_outliers(const std::vector<float>& statistics, double freedom) {
  std::vector<float> kept = statistics;
  const double median = quantile(kept, 0.5);
  // The variance of the statistic's cube root, for uniform speckle.
  const double variance = 2 / (9 * freedom);
  double limit = median * std::pow(1 + 2.5 * std::sqrt(variance + 0.005) / (1 - variance), 3);
  CubeRoot fit(median, median);
  for (int round = 0; round < 4; ++round) {
    kept = statistics;
    std::erase_if(kept, [limit](float statistic) { return statistic > limit; });
    const double middle = quantile(kept, 0.5);
    fit = CubeRoot(middle, quantile(kept, 0.9));
    limit = 1.001 * fit.statistic_at(3.6);
  }
  return fit;
}

}  // namespace

double extrapolated_threshold(double median, double upper_tenth) {
  return CubeRoot(median, upper_tenth).statistic_at(kHundredth);
}

double threshold_of(std::span<const Stratum> strata, double freedom) {
  std::vector<CubeRoot> fits;
  std::vector<double> own_thresholds;
  for (const Stratum& stratum : strata) {
    fits.push_back(fit_without_outliers(stratum.statistics, freedom));
    own_thresholds.push_back(fits.back().statistic_at(kHundredth));
  }
  const auto excess = [&](double threshold) {
    double sum = 0;
    for (std::size_t i = 0; i < fits.size(); ++i) {
      sum += strata[i].share * (fits[i].chance_above(threshold) - 0.01);
    }
    return sum;
  };
  const auto [least, most] = std::ranges::minmax(own_thresholds);
  return zero_of_falling(excess, least, most);
}

}  // namespace gpuproc::polsar
