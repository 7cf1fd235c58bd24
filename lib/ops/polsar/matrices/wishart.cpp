#include "ops/polsar/matrices/wishart.hpp"

#include <algorithm>
#include <cmath>

namespace gpuproc::polsar {
namespace {

/// Unlike std::lgamma, it sets no global variable.
double ln_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

/// The first two derivatives of ln gamma: by recurrence up to where their asymptotic series hold.
std::pair<double, double> polygammas(double x) {
  double first = 0;
  double second = 0;
  while (x < 12) {
    first -= 1 / x;
    second += 1 / (x * x);
    x += 1;
  }
  const double z = 1 / (x * x);
  first += std::log(x) - 0.5 / x - z * (1.0 / 12 - z * (1.0 / 120 - z * (1.0 / 252 - z / 240)));
  second += z / 2 + (1 + z * (1.0 / 6 - z * (1.0 / 30 - z * (1.0 / 42 - z / 30)))) / x;
  return {first, second};
}

/// The upper tail of chi-squared. Every two more degrees of freedom add one term.
double chi_squared_tail(double z, double freedom) {
  const double x = z / 2;
  if (x <= 0) return 1;
  const double start = std::fmod(freedom, 2) / 2;
  double tail = start > 0 ? std::erfc(std::sqrt(x)) : 0;
  const auto terms = static_cast<int>(freedom / 2);
  if (terms == 0) return tail;
  // From the largest term outwards, so that none is lost to underflow.
  const int peak = static_cast<int>(std::min(x, terms - 1.0));
  const double largest = std::exp((start + peak) * std::log(x) - x - ln_gamma(start + peak + 1));
  double term = largest;
  for (int i = peak; i >= 0 && term > 1e-17 * largest; --i) {
    tail += term;
    term *= (start + i) / x;
  }
  term = largest * x / (start + peak + 1);
  for (int i = peak + 1; i < terms && term > 1e-17 * largest; ++i) {
    tail += term;
    term *= x / (start + i + 1);
  }
  return tail;
}

}  // namespace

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
      const auto [first, second] = polygammas(shape);
      const double weight = count * blocks_;
      sum.value += weight * (ln_gamma(shape) - ln_gamma(looks - i) + t * looks * std::log(looks));
      sum.slope += weight * looks * (std::log(looks) - first);
      sum.curvature += weight * looks * looks * second;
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
  double t = pole * (1 - centre / statistic);
  Cumulants at = cumulants(t);
  // Newton's method on one over the slope, which is nearly linear.
  for (int step = 0; step < 50 && std::abs(at.slope / statistic - 1) > 1e-9; ++step) {
    t = std::min(t + (1 - at.slope / statistic) * at.slope / at.curvature, (t + pole) / 2);
    at = cumulants(t);
  }
  const double w = std::copysign(std::sqrt(2 * (t * statistic - at.value)), t);
  const double density = std::exp(-w * w / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return std::erfc(w / std::numbers::sqrt2) / 2 +
         density * (1 / (t * std::sqrt(at.curvature)) - 1 / w);
}

double EqualityTest::p_value(double statistic) const {
  const double p = series_holds_ ? by_series(statistic) : by_saddle_point(statistic);
  // Far out, the series' second term can cancel its first.
  const bool cancels = series_holds_ && p < chi_squared_tail(2 * rho_ * statistic, freedom_) / 2;
  return std::clamp(cancels ? by_saddle_point(statistic) : p, 0.0, 1.0);
}

double EqualityTest::critical(double p) const {
  double low = 0;
  double high = mean();
  while (p_value(high) > p) high *= 2;
  for (int step = 0; step < 32; ++step) {
    const double middle = (low + high) / 2;
    (p_value(middle) > p ? low : high) = middle;
  }
  return high;
}

}  // namespace gpuproc::polsar
