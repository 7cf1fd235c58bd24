#pragma once

#include <cmath>
#include <numbers>

#include "core/complex.hpp"
#include "core/index.hpp"

/// Helpers for the plans and tables of our own transforms.
namespace gpuproc {

/// exp(-2 pi i k / n), rounded once.
[[nodiscard]] inline Complex64 unit_root(Index k, Index n) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(k % n) / static_cast<double>(n);
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

/// The smallest 2^a 3^b 5^c that is at least `least`.
[[nodiscard]] constexpr Index next_smooth(Index least) {
  Index best = kHuge;
  for (Index fives = 1; fives < 5 * least; fives *= 5) {
    for (Index odd = fives; odd < 5 * least; odd *= 3) {
      Index length = odd;
      while (length < least) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

}  // namespace gpuproc
