#include "ops/pulsed/pulse_doppler/false_alarms.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/statistics.hpp"

namespace gpuproc {
namespace {

using Matrix = Eigen::MatrixXcd;

/// With C the correlation of all the window's cells, and R that of its training cells.
struct AtParameter {
  double log_determinant = 0;  ///< The matrix is I + t R.
  double factor = 0;           ///< The threshold on the training cells' sum that goes with t.
  /// For a neighbour in range and in frequency: see share_of_peaks().
  std::array<double, 2> drops{};
};

/// The eigenvectors' elements in the guarded cells, with a row for each cell.
Matrix guarded_vectors(const WindowSide& side) {
  Matrix vectors(side.guarded(), side.size());
  for (Index i = 0; i < side.guarded(); ++i)
    vectors.row(i) = Eigen::RowVectorXcd::Map(side.guard_rows[i].data(), side.size());
  return vectors;
}

/// The guarded block of the inverse of I + t C, whose eigenvectors are products of the two sides'.
/// Only its lower half is filled.
Matrix guarded_block(const WindowSide& gates, const WindowSide& lines, double t) {
  const Matrix along = guarded_vectors(gates);
  const Matrix across = guarded_vectors(lines);
  const Eigen::MatrixXd weights =
      (1 + t * (Eigen::VectorXd::Map(gates.eigenvalues.data(), gates.size()) *
                Eigen::RowVectorXd::Map(lines.eigenvalues.data(), lines.size()))
                   .array())
          .inverse();
  const Index width = lines.guarded();
  // First the sum over the lines' eigenvectors, with a column for each pair of guarded lines.
  Matrix by_lines(gates.size(), width * width);
  for (Index q = 0; q < width; ++q) {
    const Matrix pairs = across * across.row(q).conjugate().asDiagonal();
    by_lines.middleCols(q * width, width) = weights * pairs.transpose();
  }
  Matrix block = Matrix::Zero(gates.guarded() * width, gates.guarded() * width);
  for (Index i = 0; i < gates.guarded(); ++i) {
    const Matrix pairs = along.topRows(i + 1).conjugate() * along.row(i).asDiagonal();
    const Matrix sums = pairs * by_lines;
    for (Index j = 0; j <= i; ++j)
      block.block(i * width, j * width, width, width) = sums.row(j).reshaped(width, width);
  }
  return block;
}

/// How far a neighbour's amplitude is expected to lie below that of the cell under test, over its
/// scatter. `own` and `shared` are its variance and their covariance, over the cell's variance.
double drop_of(double own, double shared) {
  return (1 - shared) / std::sqrt(std::max(own - shared * shared, 1e-12));
}

/// The drop for a guard cell, given that the training cells are as low as a false alarm needs them.
/// The covariance is then the block's inverse less I, over t.
double guarded_drop(const Eigen::LLT<Matrix>& block, Index cell, double factor) {
  const Eigen::VectorXcd column = block.solve(Eigen::VectorXcd::Unit(block.rows(), cell));
  return drop_of((column[cell].real() - 1) / factor, std::abs(column[block.rows() - 1]) / factor);
}

AtParameter evaluate(const WindowSide& gates, const WindowSide& lines, double t) {
  AtParameter result;
  for (const double along : gates.eigenvalues) {
    for (const double across : lines.eigenvalues)
      result.log_determinant += std::log1p(t * along * across);
  }
  // Cholesky's pivots multiply to the determinant, and the last is 1 over the inverse's corner.
  const Eigen::LLT<Matrix> block(guarded_block(gates, lines, t));
  const Index last = block.rows() - 1;
  const auto pivot = [&block](Index i) { return std::norm(block.matrixLLT()(i, i)); };
  for (Index i = 0; i <= last; ++i) result.log_determinant += std::log(pivot(i));
  result.factor = 1 / pivot(last) - 1;
  if (gates.has_hidden_neighbours() || lines.has_hidden_neighbours()) {
    result.drops = evaluate(gates.with_neighbours(), lines.with_neighbours(), t).drops;
    return result;
  }
  const auto drop = [&](const WindowSide& side, Index stride) {
    return side.guarded() > 1 ? guarded_drop(block, last - stride, result.factor)
                              : drop_of(1, side.neighbours);
  };
  result.drops = {drop(gates, lines.guarded()), drop(lines, 1)};
  return result;
}

/// The share of the cells over the threshold that also exceed their neighbours on both sides.
/// `level` is their usual power over their variance.
double share_of_peaks(const AtParameter& at, double level) {
  static constexpr double kLeast = 0.05;
  const auto along = [level](double drop) {
    return std::max(kLeast, std::erf(std::sqrt(level) * drop));
  };
  return along(at.drops[0]) * along(at.drops[1]);
}

}  // namespace

WindowSide::WindowSide(const std::vector<Number>& correlation, Index before, Index after,
                       Index guard) {
  const Index n = before + 1 + after;
  Matrix matrix = Matrix::Zero(n, n);  // The solver reads only the lower triangle.
  for (Index j = 0; j < n; ++j)
    matrix.col(j).tail(n - j) = Eigen::VectorXcd::Map(correlation.data(), n - j);
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(matrix);
  for (const double value : solver.eigenvalues()) eigenvalues.push_back(std::max(value, 0.0));
  const auto row_of = [&solver](Index cell) {
    const auto row = solver.eigenvectors().row(cell);
    return std::vector<Number>(row.begin(), row.end());
  };
  for (Index distance = std::max<Index>(guard, 1); distance > 0; --distance) {
    auto& rows = distance > guard ? neighbour_rows : guard_rows;
    if (distance <= before) rows.push_back(row_of(before - distance));
    if (distance <= after) rows.push_back(row_of(before + distance));
  }
  guard_rows.push_back(row_of(before));
  if (correlation.size() > 1) neighbours = std::abs(correlation[1]);
}

WindowSide WindowSide::with_neighbours() const {
  WindowSide wider = *this;
  wider.guard_rows.insert(wider.guard_rows.begin(), neighbour_rows.begin(), neighbour_rows.end());
  wider.neighbour_rows.clear();
  return wider;
}

double cfar_threshold(const WindowSide& gates, const WindowSide& lines, double pfa,
                      double channels) {
  const auto cells_for_one = [](const WindowSide& side) {
    const std::vector<double>& values = side.eigenvalues;
    return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
           static_cast<double>(side.size());
  };
  const auto cells =
      static_cast<double>(gates.size() * lines.size() - gates.guarded() * lines.guarded());
  const double independent = std::max(1.0, cells / cells_for_one(gates) / cells_for_one(lines));
  const double peaks = share_of_peaks(
      {.drops = {drop_of(1, gates.neighbours), drop_of(1, lines.neighbours)}}, -std::log(pfa));
  return gamma_ratio_passed(channels, channels * independent, std::min(pfa / peaks, 0.9));
}

double cfar_threshold(const WindowSide& gates, const WindowSide& lines, double pfa) {
  const auto cells =
      static_cast<double>(gates.size() * lines.size() - gates.guarded() * lines.guarded());
  if (cells == 0) return HUGE_VAL;
  double factor = 0;
  // Falls as log t rises, and is zero at the answer.
  const auto excess = [&](double log_t) {
    constexpr double kStep = 1e-3;
    const AtParameter here = evaluate(gates, lines, std::exp(log_t));
    const AtParameter next = evaluate(gates, lines, std::exp(log_t + kStep));
    const double growth = std::max(std::log(next.factor / here.factor) / kStep, 1e-6);
    const double level = 1 + std::max(0.0, next.log_determinant - here.log_determinant) / kStep;
    factor = here.factor;
    return std::log(share_of_peaks(here, level) / growth) - here.log_determinant - std::log(pfa);
  };
  // From the answer for independent cells, in steps until the sign changes, then by false position.
  constexpr double kWidest = 20;
  std::pair<double, double> low{
      std::clamp(std::log(std::expm1(-std::log(pfa) / cells)), -kWidest, kWidest), 0};
  low.second = excess(low.first);
  const double step = low.second > 0 ? 0.5 : -0.5;
  std::pair<double, double> high{low.first + step, excess(low.first + step)};
  while ((high.second > 0) == (low.second > 0)) {
    if (std::abs(high.first) > kWidest) return factor * cells;
    low = std::exchange(high, {high.first + step, excess(high.first + step)});
  }
  for (int round = 0; round < 20; ++round) {
    const double at = std::lerp(low.first, high.first, low.second / (low.second - high.second));
    const double miss = excess(at);
    if (std::abs(miss) < 0.01) break;
    ((miss > 0) == (low.second > 0) ? low : high) = {at, miss};
  }
  return factor * cells;
}

}  // namespace gpuproc
