#pragma once

#include <array>

#include "ops/polsar/matrices/averaging.hpp"
#include "selftest/check.hpp"

/// Polarimetry in double precision, written as the definitions read, for the checks.
namespace gpuproc::polsar {

/// Row-major, with all n x n values.
using ExactMatrix = std::vector<Exact>;

struct ExactImage {
  Extent shape;
  int order = 3;
  std::vector<ExactMatrix> pixels;
};

/// The mean matrices of a scene of two or four channels, without a crop.
[[nodiscard]] ExactImage exact_matrices(const Scene& scene, const Averaging& averaging);

/// The eigenvalues as shares of the span, largest first, found from the characteristic cubic.
[[nodiscard]] std::array<double, 3> exact_eigenvalues(const ExactMatrix& t3);

/// Entropy, anisotropy and alpha.
[[nodiscard]] std::array<double, 3> exact_h_a_alpha(const ExactMatrix& t3);

}  // namespace gpuproc::polsar
