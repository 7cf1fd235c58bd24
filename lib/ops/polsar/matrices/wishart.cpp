#include "ops/polsar/matrices/wishart.hpp"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

namespace gpuproc::polsar {
namespace {

namespace math = boost::math;

/// By default, Boost computes in long double, which is several times slower.
using InDouble = math::policies::policy<math::policies::promote_double<false>>;

double chi_squared_tail(double z, double freedom) {
  return z <= 0 ? 1 : math::gamma_q(freedom / 2, z / 2, InDouble());
}

/// The positive number, not far from `guess`, at which `function` falls through zero.
double zero_near(const std::function<double(double)>& function, double guess) {
  std::uintmax_t steps = 200;
  const auto [low, high] = math::tools::bracket_and_solve_root(
      function, guess, 2.0, false, math::tools::eps_tolerance<double>(32), steps, InDouble());
  return std::midpoint(low, high);
}

}  // namespace

double zero_of_falling(const std::function<double(double)>& function, double least, double most) {
  const double at_least = function(least);
  if (at_least <= 0) return least;
  const double at_most = function(most);
  if (at_most >= 0) return most;
  std::uintmax_t steps = 50;
  const auto [low, high] = math::tools::toms748_solve(
      function, least, most, at_least, at_most, math::tools::eps_tolerance<double>(14), steps);
  return std::midpoint(low, high);
}

EqualityTest::EqualityTest(MatrixKind kind, std::vector<Groups> groups)
    : order_(least_looks(kind)),
      blocks_(is_diagonal(kind) ? order_of(kind) : 1),
      groups_(std::move(groups)) {
  double all_looks = 0;
  for (const Groups& some : groups_) all_looks += some.count * some.looks;
  groups_.push_back({-1, all_looks});
  // Box's series, as Conradsen, Nielsen and Skriver give it.
  double more_groups = 0;
  double inverses = 0;
  double inverse_squares = 0;
  for (const Groups& some : groups_) {
    more_groups += some.count;
    inverses += some.count / some.looks;
    inverse_squares += some.count / (some.looks * some.looks);
  }
  const double square = order_ * order_;
  freedom_ = more_groups * blocks_ * square;
  rho_ = 1 - (2 * square - 1) / (6 * more_groups * order_) * inverses;
  omega_ = blocks_ * square * (square - 1) / (24 * rho_ * rho_) * inverse_squares -
           freedom_ / 4 * std::pow(1 - 1 / rho_, 2);
  // With many dates of few looks the series fails, and is far from the saddle-point approximation.
  const double far = mean() + 3 * std::sqrt(variance());
  series_holds_ = std::abs(by_series(far) / by_saddle_point(far) - 1) < 0.05;
}

EqualityTest::Cumulants EqualityTest::cumulants(double t) const {
  Cumulants sum;
  for (const auto [count, looks] : groups_) {
    for (int i = 0; i < order_; ++i) {
      const double shape = looks * (1 - t) - i;
      const double weight = count * blocks_;
      sum.value += weight * (math::lgamma(shape, InDouble()) - math::lgamma(looks - i, InDouble()) +
                             t * looks * std::log(looks));
      sum.curvature += weight * looks * looks * math::trigamma(shape, InDouble());
    }
  }
  return sum;
}

double EqualityTest::slope(double t) const {
  double sum = 0;
  for (const auto [count, looks] : groups_) {
    for (int i = 0; i < order_; ++i) {
      sum += count * blocks_ * looks *
             (std::log(looks) - math::digamma(looks * (1 - t) - i, InDouble()));
    }
  }
  return sum;
}

double EqualityTest::by_series(double statistic) const {
  const double z = 2 * rho_ * statistic;
  return (1 - omega_) * chi_squared_tail(z, freedom_) + omega_ * chi_squared_tail(z, freedom_ + 4);
}

/// Lugannani and Rice 1980.
double EqualityTest::by_saddle_point(double statistic) const {
  const double centre = mean();
  const double spread = std::sqrt(variance());
  if (statistic < centre * 1e-4) return 1;
  if (std::abs(statistic - centre) < spread / 50) {  // The formula is 0 / 0 at the mean.
    const double along = (statistic - centre) / spread * 20 + 0.5;
    return std::lerp(by_saddle_point(centre - spread / 40), by_saddle_point(centre + spread / 40),
                     along);
  }
  double pole = 1;
  for (const Groups& some : groups_) pole = std::min(pole, 1 - (order_ - 1) / some.looks);
  // The slope is nearly in inverse proportion to the distance from the pole.
  const double t =
      pole - zero_near([&](double distance) { return 1 / statistic - 1 / slope(pole - distance); },
                       pole * centre / statistic);
  const Cumulants at = cumulants(t);
  const double w = std::copysign(std::sqrt(2 * (t * statistic - at.value)), t);
  const math::normal_distribution<double, InDouble> normal;
  return cdf(complement(normal, w)) + pdf(normal, w) * (1 / (t * std::sqrt(at.curvature)) - 1 / w);
}

double EqualityTest::p_value(double statistic) const {
  const double p = series_holds_ ? by_series(statistic) : by_saddle_point(statistic);
  // Far out, the series' second term can cancel its first.
  const bool cancels = series_holds_ && p < chi_squared_tail(2 * rho_ * statistic, freedom_) / 2;
  return std::clamp(cancels ? by_saddle_point(statistic) : p, 0.0, 1.0);
}

double EqualityTest::critical(double p) const {
  // The logarithm is nearly linear in the statistic.
  const auto excess = [this, p](double statistic) {
    return std::log(std::max(p_value(statistic), 1e-300) / p);
  };
  return zero_near(excess, mean());
}

}  // namespace gpuproc::polsar
