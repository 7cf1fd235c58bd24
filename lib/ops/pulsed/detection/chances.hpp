#pragma once

#include <cmath>

/// How often noise passes a level. The power of Gaussian noise in one cell is exponential.
namespace gpuproc {

/// The power, over the mean noise power, that any of `cells` exceeds with the chance `pfa`.
[[nodiscard]] inline double threshold_for(double cells, double pfa) {
  const double each = -std::expm1(std::log1p(-pfa) / cells);
  return each > 0 ? -std::log(each) : std::log(cells) - std::log(pfa);
}

/// What such a threshold becomes over a noise power that is itself the mean of so many independent
/// `samples`.
[[nodiscard]] inline double over_estimated_noise(double threshold, double samples) {
  return samples * std::expm1(threshold / samples);
}

/// A level that the sum of `count` noise powers, each of mean 1, passes less than once in 10^5
/// times.
[[nodiscard]] inline double rarely_exceeded_sum(double count) {
  return count + 5 * std::sqrt(count) + 8;
}

}  // namespace gpuproc
