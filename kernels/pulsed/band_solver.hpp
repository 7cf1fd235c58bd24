#pragma once

#include <vector>

#include "kernels/common/geometry.hpp"

/// Solves normal equations Q x = b in place and in double precision, on one thread or on a block.
namespace gpuproc {

/// Q is Hermitian. Its first `size` unknowns each touch only the next `width` - 1. One more, the
/// *border*, touches all of them; if its entries stay zero, it is not there.
struct BandSystem {
  Complex128* values;
  Index size;
  Index width;

  /// A row holds the band, the border, b and Q's diagonal as it was. Two rows are scratch.
  [[nodiscard]] static constexpr Index values_for(Index size, Index width) {
    return capped_product(size + 3, width + 3);
  }

  /// Entry k is Q(i, i + k).
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex128* row(Index i) const {
    return values + i * (width + 3);
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index band_of(Index i) const {
    return size - i < width ? size - i : width;
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex128& border(Index i) const { return row(i)[width]; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex128& right_side(Index i) const {
    return row(i)[width + 1];
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE double& diagonal(Index i) const {
    return (i < size ? *row(i) : border(i)).re;
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE double& first_diagonal(Index i) const {
    return row(i)[width + 2].re;
  }
};

/// The threads that solve a system, as a rectangle. A GPU's block has the same members.
struct OneThread {
  static constexpr int row = 0;
  static constexpr int rows = 1;
  static constexpr int column = 0;
  static constexpr int columns = 1;
  static constexpr int lanes =
      1;  ///< The neighbours that share a sum, of which each gets the total.
  static void sync() {}
  static Complex128 total(Complex128 share) { return share; }
};

/// An unknown whose pivot has shrunk to this share of its diagonal depends on those before it. It
/// is set to zero and given a huge variance, which spreads to all that it leaves undetermined.
constexpr double kDependentPivot = 1e-9;
constexpr double kDependentVariance = 1e12;

GPUPROC_HOST_DEVICE double inverse_pivot(const BandSystem& q, Index i) {
  return q.diagonal(i) > kDependentPivot * q.first_diagonal(i) && q.first_diagonal(i) > 0
             ? 1 / q.diagonal(i)
             : 0;
}

GPUPROC_HOST_DEVICE double own_variance(const BandSystem& q, Index i, double inverse) {
  return inverse > 0 || q.first_diagonal(i) <= 0 ? inverse
                                                 : kDependentVariance / q.first_diagonal(i);
}

/// Gaussian elimination, which needs no pivoting here and keeps the band.
template <class Team>
GPUPROC_HOST_DEVICE void eliminate(const BandSystem& q, const Team& team) {
  for (Index i = 0; i < q.size; ++i) {
    const double inverse = inverse_pivot(q, i);
    const Complex128* __restrict pivot_row = q.row(i);
    const Index band = q.band_of(i);
    for (Index a = 1 + team.row; inverse > 0 && a <= band; a += team.rows) {
      const bool is_border = a == band;
      const Complex128 factor = conj(pivot_row[is_border ? q.width : a]) * inverse;
      Complex128* __restrict target = q.row(is_border ? q.size : i + a);
      for (Index k = team.column; k < band - a; k += team.columns) {
        const Complex128 term = factor * pivot_row[a + k];
        target[k].re -= term.re;
        target[k].im -= term.im;
      }
      for (Index k = q.width + team.columns - 1 - team.column; k < q.width + 2; k += team.columns) {
        target[k] = target[k] - factor * pivot_row[k];
      }
    }
    team.sync();
  }
}

/// Row i of the eliminated Q, times column j of what later rows hold by now: the inverse's band
/// and border, and x.
template <class Team>
GPUPROC_HOST_DEVICE Complex128 row_times_column(const BandSystem& q, Index i, Index j,
                                                const Team& team) {
  const Complex128* row = q.row(i);
  const Index band = q.band_of(i);
  const int lane = team.column % team.lanes;
  Complex128 sum{};
  if (lane == team.lanes - 1)
    sum = row[q.width] * (j < band ? conj(q.border(i + j)) : q.row(q.size)[j]);
  for (Index k = 1 + lane; k < band; k += team.lanes) {
    const bool mirrored = j < k;
    const Index place = j >= band ? j : (mirrored ? k - j : j - k);
    const Complex128 entry = q.row(i + (mirrored ? j : k))[place];
    sum = sum + row[k] * (mirrored ? conj(entry) : entry);
  }
  return team.total(sum);
}

/// Leaves x in right_side(), and the variances, which are the diagonal of Q's inverse, in
/// diagonal(). Within the band, each row of the inverse follows from the rows after it (Takahashi's
/// recurrence), so this costs little more than the elimination. first_diagonal() must be set.
template <class Team>
GPUPROC_HOST_DEVICE void solve_with_variances(const BandSystem& q, const Team& team) {
  eliminate(q, team);
  const int rank = team.row * team.columns + team.column;
  const int threads = team.rows * team.columns;
  if (rank == 0) {
    const double inverse = inverse_pivot(q, q.size);
    q.right_side(q.size) = q.right_side(q.size) * inverse;
    q.border(q.size) = {own_variance(q, q.size, inverse), 0};
  }
  team.sync();
  Complex128* entries = q.row(q.size + 1);
  Complex128* terms = q.row(q.size + 2);
  for (Index i = q.size - 1; i >= 0; --i) {
    const Index band = q.band_of(i);
    const auto column = [&](Index n) { return n < band ? n : q.width + n - band; };
    const double inverse = inverse_pivot(q, i);
    for (Index n = 1 + rank / team.lanes; n < band + 2; n += threads / team.lanes) {
      const Complex128 own = n == band + 1 ? q.right_side(i) : Complex128{};
      const Complex128 entry = (own - row_times_column(q, i, column(n), team)) * inverse;
      if (rank % team.lanes != 0) continue;
      entries[n] = entry;
      terms[n] = q.row(i)[column(n)] * conj(entry);
    }
    team.sync();
    for (Index n = 1 + rank; n < band + 2; n += threads) q.row(i)[column(n)] = entries[n];
    if (rank >= threads - team.lanes) {
      Complex128 sum{};
      for (Index n = threads - rank; n <= band; n += team.lanes) sum.re += terms[n].re;
      sum = team.total(sum);
      if (rank == threads - 1) *q.row(i) = {own_variance(q, i, inverse) - inverse * sum.re, 0};
    }
    team.sync();
  }
}

/// x alone, of a system without a border.
[[nodiscard]] std::vector<Complex128> solve_on_host(const BandSystem& q);

}  // namespace gpuproc
