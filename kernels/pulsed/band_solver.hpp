#pragma once

#include <vector>

#include "kernels/common/geometry.hpp"

// A GPU's thread takes only a few turns of these loops, which unrolling would slow down.
#ifdef __CUDA_ARCH__
#define GPUPROC_SHORT_LOOP _Pragma("unroll 1")
#else
#define GPUPROC_SHORT_LOOP
#endif

/// Solves normal equations Q x = b in place and in double precision, on one thread or on a block.
namespace gpuproc {

/// Q is Hermitian. Its first `size` unknowns each touch only the next `width` - 1. One more, the
/// *border*, touches all of them; if its entries stay zero, it is not there.
struct BandSystem {
  Complex128* values;
  int size;
  int width;

  /// A row holds the band, the border, b, and Q's diagonal as it was with the pivot's inverse. Its
  /// length is even, so that a column of Q lies in different banks of a GPU's shared memory.
  template <class Integer>
  [[nodiscard]] static constexpr Integer stride_for(Integer width) {
    return width + 4 - width % 2;
  }
  /// The border has a row too, and two more are scratch.
  [[nodiscard]] static constexpr Index values_for(Index size, Index width) {
    return capped_product(size + 3, stride_for(width));
  }

  /// Entry k is Q(i, i + k).
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex128* row(Index i) const {
    return values + i * stride_for(width);
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE int band_of(Index i) const {
    const int left = size - static_cast<int>(i);
    return left < width ? left : width;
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
  [[nodiscard]] GPUPROC_HOST_DEVICE double& inverse_pivot(Index i) const {
    return row(i)[width + 2].im;
  }
};

/// The threads that solve a system, as a rectangle. A GPU's block has the same members.
struct OneThread {
  static constexpr int row = 0;
  static constexpr int rows = 1;
  static constexpr int column = 0;
  static constexpr int columns = 1;
  /// The neighbours that share a sum, of which each gets the total.
  static constexpr int lanes = 1;
  static void sync() {}
  template <class Value>
  static Value total(Value share) {
    return share;
  }
};

/// An unknown whose pivot has shrunk to this share of its diagonal depends on those before it. It
/// is set to zero and given a huge variance, which spreads to all that it leaves undetermined.
constexpr double kDependentPivot = 1e-9;
constexpr double kDependentVariance = 1e12;

GPUPROC_HOST_DEVICE void invert_pivot(const BandSystem& q, int i) {
  const double first = q.first_diagonal(i);
  q.inverse_pivot(i) = q.diagonal(i) > kDependentPivot * first && first > 0 ? 1 / q.diagonal(i) : 0;
}

GPUPROC_HOST_DEVICE double own_variance(const BandSystem& q, int i) {
  return q.inverse_pivot(i) > 0 || q.first_diagonal(i) <= 0
             ? q.inverse_pivot(i)
             : kDependentVariance / q.first_diagonal(i);
}

/// Gaussian elimination, which needs no pivoting here and keeps the band.
template <class Team>
GPUPROC_HOST_DEVICE void eliminate(const BandSystem& q, const Team& team) {
  for (int i = 0; i < q.size; ++i) {
    // This thread has made the last change to the pivot.
    if (team.row == 0 && team.column == 0) invert_pivot(q, i);
    team.sync();
    const Complex128* __restrict pivot_row = q.row(i);
    const int band = q.band_of(i);
    GPUPROC_SHORT_LOOP
    for (int a = 1 + team.row; a <= band; a += team.rows) {
      const bool is_border = a == band;
      const Complex128 factor = conj(pivot_row[is_border ? q.width : a]) * q.inverse_pivot(i);
      Complex128* __restrict target = q.row(is_border ? q.size : i + a);
      GPUPROC_SHORT_LOOP
      for (int k = team.column; k < band - a; k += team.columns) {
        const Complex128 term = factor * pivot_row[a + k];
        target[k].re -= term.re;
        target[k].im -= term.im;
      }
      GPUPROC_SHORT_LOOP
      for (int k = q.width + team.columns - 1 - team.column; k < q.width + 2; k += team.columns) {
        target[k] = target[k] - factor * pivot_row[k];
      }
    }
  }
  team.sync();
}

/// Row i of the eliminated Q, times column j of what later rows hold by now: the inverse's band
/// and border, and x.
template <class Team>
GPUPROC_HOST_DEVICE Complex128 row_times_column(const BandSystem& q, int i, int j,
                                                const Team& team) {
  const Complex128* row = q.row(i);
  const int band = q.band_of(i);
  const bool in_band = j < band;
  Complex128 sum{};
  int k = 1 + team.column % team.lanes;
  if (k == team.lanes) sum = row[q.width] * (in_band ? conj(q.border(i + j)) : q.row(q.size)[j]);
  const Index down = BandSystem::stride_for(q.width) - (in_band ? 1 : 0);
  GPUPROC_SHORT_LOOP
  for (; k <= j && k < band; k += team.lanes) sum = sum + row[k] * row[j + k * down];
  // Below the diagonal, the column is the mirror image of a row.
  GPUPROC_SHORT_LOOP
  for (; k < band; k += team.lanes) sum = sum + row[k] * conj(row[k + j * down]);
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
    invert_pivot(q, q.size);
    q.right_side(q.size) = q.right_side(q.size) * q.inverse_pivot(q.size);
    q.border(q.size) = {own_variance(q, q.size), 0};
  }
  team.sync();
  Complex128* entries = q.row(q.size + 1);
  Complex128* terms = q.row(q.size + 2);
  for (int i = q.size - 1; i >= 0; --i) {
    const int band = q.band_of(i);
    const auto column = [&](int n) { return n < band ? n : q.width + n - band; };
    GPUPROC_SHORT_LOOP
    for (int n = 1 + rank / team.lanes; n < band + 2; n += threads / team.lanes) {
      const Complex128 own = q.row(i)[column(n)];
      const Complex128 entry =
          ((n == band + 1 ? own : Complex128{}) - row_times_column(q, i, column(n), team)) *
          q.inverse_pivot(i);
      if (rank % team.lanes != 0) continue;
      entries[n] = entry;
      terms[n].re = (own * conj(entry)).re;
    }
    team.sync();
    GPUPROC_SHORT_LOOP
    for (int n = 1 + rank; n < band + 2; n += threads) q.row(i)[column(n)] = entries[n];
    if (rank >= threads - team.lanes) {
      double sum = 0;
      GPUPROC_SHORT_LOOP
      for (int n = threads - rank; n <= band; n += team.lanes) sum += terms[n].re;
      sum = team.total(sum);
      if (rank == threads - 1) *q.row(i) = {own_variance(q, i) - q.inverse_pivot(i) * sum, 0};
    }
    team.sync();
  }
}

/// x alone, of a system without a border.
[[nodiscard]] std::vector<Complex128> solve_on_host(const BandSystem& q);

}  // namespace gpuproc
