#include "ops/statistics.hpp"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <limits>

namespace gpuproc {
namespace {

/// Boost's default, long double, takes several times as long.
using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

}  // namespace

double median_of(std::span<float> values) {
  const auto begin = values.begin();
  const auto end = std::remove_if(begin, values.end(), [](float x) { return std::isnan(x); });
  if (begin == end) return std::numeric_limits<double>::quiet_NaN();
  const auto middle = begin + (end - begin) / 2;
  std::nth_element(begin, middle, end);
  if ((end - begin) % 2 == 1) return *middle;
  return (double{*std::max_element(begin, middle)} + *middle) / 2;
}

double gamma_quantile(double shape, double chance) {
  return boost::math::gamma_p_inv(shape, chance, InDouble()) / shape;
}

double gamma_ratio_passed(double shape, double other, double chance) {
  const auto shortfall = [&](double log_ratio) {
    const double share = other / (other + shape * std::exp(log_ratio));
    return 1 - boost::math::ibeta(other, shape, share, InDouble()) / chance;
  };
  return std::exp(rising_root(shortfall, -20, 60));
}

double gamma_median(Index shape) { return gamma_quantile(static_cast<double>(shape), 0.5); }

double rising_root(const std::function<double(double)>& function, double low, double high) {
  const double at_low = function(low);
  if (!(at_low < 0)) return low;
  const double at_high = function(high);
  if (!(at_high > 0)) return high;
  const auto is_narrow = [](double a, double b) { return b - a < 1e-8; };
  std::uintmax_t steps = 100;
  return boost::math::tools::toms748_solve(function, low, high, at_low, at_high, is_narrow, steps)
      .first;
}

double quantile_of(std::vector<float>& values, double share) {
  const auto place =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace gpuproc
