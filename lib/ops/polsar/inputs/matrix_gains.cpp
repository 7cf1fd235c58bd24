#include "ops/polsar/inputs/matrix_gains.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <complex>
#include <numbers>

namespace gpuproc::polsar {
namespace {

using Square = Eigen::Matrix4cd;

/// A M A^H
Square sandwich(const Square& a, const Square& m) { return a * m * a.adjoint(); }

Square change_of_channels(const StoredMatrices& matrices) {
  Square a = Square::Zero();
  for (int i = 0; i < order_of(matrices.kind); ++i) {
    const Complex128 gain = matrices.gains.empty() ? Complex128{1, 0} : matrices.gains[i];
    a(i, matrices.swapped ? 1 - i : i) = {gain.re, gain.im};
  }
  if (matrices.kind != MatrixKind::t3) return a;
  constexpr double kHalf = std::numbers::sqrt2 / 2;
  const Square to_pauli{{kHalf, 0, kHalf, 0}, {kHalf, 0, -kHalf, 0}, {0, 1, 0, 0}, {0, 0, 0, 0}};
  return sandwich(to_pauli, a);
}

/// The row and column at which Matrix keeps an element.
std::pair<int, int> position_of(MatrixKind kind, int element) {
  if (is_diagonal(kind)) return {element, element};
  return {element / order_of(kind), element % order_of(kind)};
}

}  // namespace

MatrixGains::MatrixGains(const StoredMatrices& matrices) {
  if (matrices.gains.empty() && !matrices.swapped) return;
  const Square a = change_of_channels(matrices);
  const int elements = elements_of(matrices.kind);
  for (int e = 0; e < elements; ++e) sums_.push_back({e, {}});
  for (int from = 0; from < elements; ++from) {
    const auto [i, j] = position_of(matrices.kind, from);
    Square unit = Square::Zero();
    unit(j, i) = i <= j ? 1 : std::complex<double>(0, 1);
    unit(i, j) = std::conj(unit(j, i));
    const Square image = sandwich(a, unit);
    for (Sum& sum : sums_) {
      const auto [row, column] = position_of(matrices.kind, sum.element);
      const double weight = row <= column ? image(row, column).real() : image(column, row).imag();
      if (weight != 0) sum.terms.emplace_back(from, static_cast<float>(weight));
    }
  }
  std::erase_if(sums_, [](const Sum& sum) {
    return sum.terms.size() == 1 && sum.terms[0] == std::pair(sum.element, 1.0F);
  });
}

void MatrixGains::apply(float* data, const Placement& placement, Range pixels) const {
  constexpr Index kStrip = 256;
  float changed[kMostElements][kStrip];
  for (Index strip = 0; strip < divide_up(pixels.size(), kStrip); ++strip) {
    const Range run = piece(pixels, kStrip, strip);
    for (const Sum& sum : sums_) {
      float* total = changed[sum.element];
      std::fill_n(total, run.size(), 0.0F);
      for (const auto& [from, weight] : sum.terms) {
        const float* values = data + placement.of(from, run.begin);
        for (Index i = 0; i < run.size(); ++i)
          total[i] += weight * values[i * placement.stride[from]];
      }
    }
    for (const Sum& sum : sums_) {
      float* values = data + placement.of(sum.element, run.begin);
      const Index stride = placement.stride[sum.element];
      for (Index i = 0; i < run.size(); ++i) values[i * stride] = changed[sum.element][i];
    }
  }
}

}  // namespace gpuproc::polsar
