#include "ops/pulsed/pulse_doppler/false_alarms.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace gpuproc {
namespace {

using Number = WindowSide::Number;
using Matrix = std::vector<std::vector<Number>>;

/// Without the checks for infinity of std::complex, which would take most of the time.
Number times(Number a, Number b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// Jacobi's rotations make the Hermitian `matrix` diagonal. Returns the eigenvectors as columns.
Matrix diagonalise(Matrix& matrix) {
  const Index n = length_of(matrix);
  Matrix vectors(n, std::vector<Number>(n));
  for (Index i = 0; i < n; ++i) vectors[i][i] = 1;
  const auto rotate = [&](Index p, Index q) {
    const double size = std::sqrt(std::norm(matrix[p][q]));
    const double angle = std::atan2(2 * size, matrix[q][q].real() - matrix[p][p].real()) / 2;
    const double least = angle > std::numbers::pi / 4 ? angle - std::numbers::pi / 2 : angle;
    const double c = std::cos(least);
    const Number s = matrix[p][q] * (std::sin(least) / size);
    const auto mix = [c](Number& a, Number& b, Number sine) {
      const Number old = a;
      a = c * old - times(std::conj(sine), b);
      b = c * b + times(sine, old);
    };
    for (Index k = 0; k < n; ++k) mix(matrix[k][p], matrix[k][q], s);
    for (Index k = 0; k < n; ++k) mix(matrix[p][k], matrix[q][k], std::conj(s));
    for (Index k = 0; k < n; ++k) mix(vectors[k][p], vectors[k][q], s);
  };
  constexpr int kMostSweeps = 30;
  bool done = false;
  for (int sweep = 0; sweep < kMostSweeps && !done; ++sweep) {
    done = true;
    for (Index p = 0; p < n; ++p) {
      for (Index q = p + 1; q < n; ++q) {
        if (std::norm(matrix[p][q]) < 1e-16) continue;
        rotate(p, q);
        done = false;
      }
    }
  }
  return vectors;
}

/// With C the correlation of all the window's cells, and R that of its training cells.
struct AtParameter {
  double log_determinant = 0;  ///< Of I + t R.
  double factor = 0;           ///< The threshold on the training cells' sum that goes with t.
  /// For a neighbour in range and in frequency: see share_of_peaks().
  std::array<double, 2> drops{};
};

/// The guarded block of the inverse of I + t C, whose eigenvectors are products of the two sides'.
/// Only its lower half is filled.
Matrix guarded_block(const WindowSide& gates, const WindowSide& lines, double t) {
  const Index width = lines.guarded();
  const Index n = gates.guarded() * width;
  Matrix block(n, std::vector<Number>(n));
  Matrix across(width, std::vector<Number>(width));
  for (Index a = 0; a < gates.size(); ++a) {
    for (Index j = 0; j < width * width; ++j) {
      Number sum;
      for (Index b = 0; b < lines.size(); ++b) {
        sum += times(lines.guard_rows[j / width][b], std::conj(lines.guard_rows[j % width][b])) *
               (1 / (1 + t * gates.eigenvalues[a] * lines.eigenvalues[b]));
      }
      across[j / width][j % width] = sum;
    }
    for (Index i = 0; i < n; ++i) {
      for (Index gate = 0; gate <= i / width; ++gate) {
        const Number along =
            times(gates.guard_rows[i / width][a], std::conj(gates.guard_rows[gate][a]));
        for (Index j = 0; j < width; ++j)
          block[i][gate * width + j] += times(along, across[i % width][j]);
      }
    }
  }
  return block;
}

/// How far a neighbour's amplitude is expected to lie below that of the cell under test, over its
/// scatter. `own` and `shared` are its variance and their covariance, over the cell's variance.
double drop_of(double own, double shared) {
  return (1 - shared) / std::sqrt(std::max(own - shared * shared, 1e-12));
}

/// The same for a guard cell, given that the training cells are as low as a false alarm needs them.
/// The covariance is then the block's inverse less I, over t. `root` is its Cholesky factor.
double guarded_drop(const Matrix& root, Index cell, double factor) {
  std::vector<Number> column(root.size());  // Of the factor's inverse.
  double own = -1;
  for (Index i = cell; i < length_of(root); ++i) {
    column[i] = i == cell ? 1 : 0;
    for (Index k = cell; k < i; ++k) column[i] -= times(root[i][k], column[k]);
    column[i] /= root[i][i].real();
    own += std::norm(column[i]);
  }
  return drop_of(own / factor, std::abs(column.back()) / root.back().back().real() / factor);
}

AtParameter evaluate(const WindowSide& gates, const WindowSide& lines, double t) {
  AtParameter result;
  for (const double along : gates.eigenvalues) {
    for (const double across : lines.eigenvalues)
      result.log_determinant += std::log1p(t * along * across);
  }
  // Cholesky's pivots multiply to the determinant, and the last is 1 over the inverse's corner.
  Matrix block = guarded_block(gates, lines, t);
  for (Index i = 0; i < length_of(block); ++i) {
    for (Index j = 0; j <= i; ++j) {
      Number rest = block[i][j];
      for (Index k = 0; k < j; ++k) rest -= times(block[i][k], std::conj(block[j][k]));
      if (j < i) {
        block[i][j] = rest * (1 / block[j][j].real());
        continue;
      }
      const double pivot = std::max(rest.real(), 1e-300);
      block[i][i] = std::sqrt(pivot);
      result.log_determinant += std::log(pivot);
      result.factor = 1 / pivot - 1;
    }
  }
  if (gates.has_hidden_neighbours() || lines.has_hidden_neighbours()) {
    result.drops = evaluate(gates.with_neighbours(), lines.with_neighbours(), t).drops;
    return result;
  }
  const auto drop = [&](const WindowSide& side, Index stride) {
    return side.guarded() > 1 ? guarded_drop(block, length_of(block) - 1 - stride, result.factor)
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
  Matrix matrix(n, std::vector<Number>(n));
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j)
      matrix[i][j] = i >= j ? correlation[i - j] : std::conj(correlation[j - i]);
  }
  const Matrix vectors = diagonalise(matrix);
  for (Index i = 0; i < n; ++i) eigenvalues.push_back(std::max(matrix[i][i].real(), 0.0));
  for (Index distance = std::max<Index>(guard, 1); distance > 0; --distance) {
    auto& rows = distance > guard ? neighbour_rows : guard_rows;
    if (distance <= before) rows.push_back(vectors[before - distance]);
    if (distance <= after) rows.push_back(vectors[before + distance]);
  }
  guard_rows.push_back(vectors[before]);
  if (correlation.size() > 1) neighbours = std::abs(correlation[1]);
}

WindowSide WindowSide::with_neighbours() const {
  WindowSide wider = *this;
  wider.guard_rows.insert(wider.guard_rows.begin(), neighbour_rows.begin(), neighbour_rows.end());
  wider.neighbour_rows.clear();
  return wider;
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
