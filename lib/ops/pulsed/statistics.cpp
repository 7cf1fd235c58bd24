#include "ops/pulsed/statistics.hpp"

#include <cmath>

namespace gpuproc {

double median_of(std::span<float> values) {
  const auto begin = values.begin();
  const auto end = std::remove_if(begin, values.end(), [](float x) { return std::isnan(x); });
  if (begin == end) return std::numeric_limits<double>::quiet_NaN();
  const auto middle = begin + (end - begin) / 2;
  std::nth_element(begin, middle, end);
  if ((end - begin) % 2 == 1) return *middle;
  return (double{*std::max_element(begin, middle)} + *middle) / 2;
}

double gamma_median(Index shape) {
  const auto k = static_cast<double>(shape);
  double x = k - 1.0 / 3 + 8 / (405 * k);  // Asymptotic; past 100, good to one part in 10^8.
  // Newton's method. The chance of exceeding x is that of fewer than k Poisson events of mean x.
  for (int round = 0; round < (shape <= 100 ? 4 : 0); ++round) {
    double density = std::exp(-x);
    double tail = density;
    for (Index i = 1; i < shape; ++i) {
      density *= x / static_cast<double>(i);
      tail += density;
    }
    x += (tail - 0.5) / density;
  }
  return x / k;
}

}  // namespace gpuproc
