#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "core/complex.hpp"
#include "core/index.hpp"

/// For the tables of our own transforms.
namespace gpuproc {

/// exp(-2 pi i k / n), rounded once.
[[nodiscard]] inline Complex64 unit_root(Index k, Index n) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(k % n) / static_cast<double>(n);
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

[[nodiscard]] std::vector<Complex64> transform_once(const std::vector<Complex64>& series);

}  // namespace gpuproc
