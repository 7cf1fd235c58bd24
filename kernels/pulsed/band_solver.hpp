#pragma once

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
  static constexpr int warp = 1;  ///< The neighbours that must ask for their totals together.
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

GPUPROC_HOST_DEVICE void invert_pivot(const BandSystem& q, int i, double pivot) {
  const double first = q.first_diagonal(i);
  q.inverse_pivot(i) = pivot > kDependentPivot * first && first > 0 ? 1 / pivot : 0;
}

GPUPROC_HOST_DEVICE double own_variance(const BandSystem& q, int i) {
  return q.inverse_pivot(i) > 0 || q.first_diagonal(i) <= 0
             ? q.inverse_pivot(i)
             : kDependentVariance / q.first_diagonal(i);
}

/// sum + a * b, in an order that lets a GPU fuse every product with an addition.
GPUPROC_HOST_DEVICE Complex128 plus_product(Complex128 sum, Complex128 a, Complex128 b) {
  return {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}

template <class Team>
GPUPROC_HOST_DEVICE void eliminate_unknown(const BandSystem& q, int i, int band, const Team& team) {
  // This thread has made the last change to the pivot.
  if (team.row == 0 && team.column == 0) invert_pivot(q, i, q.row(i)->re);
  team.sync();
  const Complex128* __restrict pivot_row = q.row(i);
  GPUPROC_SHORT_LOOP
  for (int a = 1 + team.row; a <= band; a += team.rows) {
    const bool is_border = a == band;
    const Complex128 factor = conj(pivot_row[is_border ? q.width : a]) * -q.inverse_pivot(i);
    Complex128* __restrict target = q.row(is_border ? q.size : i + a);
    const int beyond = team.columns - 1 - team.column;
    GPUPROC_SHORT_LOOP
    for (int k = q.width + beyond; k < q.width + 2; k += team.columns) {
      target[k] = plus_product(target[k], factor, pivot_row[k]);
    }
    GPUPROC_SHORT_LOOP
    for (int k = team.column; k < band - a; k += team.columns) {
      const Complex128 sum = plus_product(target[k], factor, pivot_row[a + k]);
      target[k].re = sum.re;
      target[k].im = sum.im;
    }
  }
}

/// Gaussian elimination, which needs no pivoting here and keeps the band. Each step waits for the
/// one before, so those with a whole band have a loop of their own, with less to work out.
template <class Team>
GPUPROC_HOST_DEVICE void eliminate(const BandSystem& q, const Team& team) {
  int i = 0;
  for (; i < q.size - q.width; ++i) eliminate_unknown(q, i, q.width, team);
  for (; i < q.size; ++i) eliminate_unknown(q, i, q.size - i, team);
  team.sync();
}

/// Row i of the eliminated Q, times column j of what later rows hold by now: the inverse's band
/// and border, and x.
template <class Team>
GPUPROC_HOST_DEVICE Complex128 row_times_column(const BandSystem& q, int i, int band, int j,
                                                const Team& team) {
  const Complex128* row = q.row(i);
  const bool in_band = j < band;
  const int lane = team.column % team.lanes;
  const Complex128 border = *(in_band ? &q.border(i + j) : q.row(q.size) + j);
  Complex128 sum = lane == 0 ? row[q.width] * (in_band ? conj(border) : border) : Complex128{};
  const Index down = BandSystem::stride_for(q.width) - (in_band ? 1 : 0);
  GPUPROC_SHORT_LOOP
  for (int k = 1 + lane; k < band; k += team.lanes) {
    // Below the diagonal, the column is the mirror image of a row.
    const Complex128 entry = row[k <= j ? j + k * down : k + j * down];
    sum = plus_product(sum, row[k], {entry.re, k <= j ? entry.im : -entry.im});
  }
  return team.total(sum);
}

/// Replaces row i by that of Q's inverse, and its right side by x.
template <class Team>
GPUPROC_HOST_DEVICE void invert_row(const BandSystem& q, int i, int band, const Team& team) {
  const int rank = team.row * team.columns + team.column;
  const int threads = team.rows * team.columns;
  Complex128* entries = q.row(q.size + 1);
  Complex128* terms = q.row(q.size + 2);
  const auto column = [&](int n) { return n < band ? n : q.width + n - band; };
  const double inverse = q.inverse_pivot(i);
  GPUPROC_SHORT_LOOP
  for (int first = 1 + rank / team.warp * (team.warp / team.lanes); first < band + 2;
       first += threads / team.lanes) {
    const int wanted = first + rank % team.warp / team.lanes;
    const int n = wanted < band + 2 ? wanted : band + 1;
    const Complex128 own = q.row(i)[column(n)];
    const Complex128 entry =
        ((n == band + 1 ? own : Complex128{}) - row_times_column(q, i, band, column(n), team)) *
        inverse;
    if (rank % team.lanes != 0 || n != wanted) continue;
    entries[n] = entry;
    terms[n].re = own.re * entry.re + own.im * entry.im;
  }
  const bool sums_up = rank >= threads - team.warp;
  const double variance = sums_up ? own_variance(q, i) : 0;
  team.sync();
  if (sums_up) {
    double sum = 0;
    GPUPROC_SHORT_LOOP
    for (int n = 1 + rank % team.lanes; n <= band; n += team.lanes) sum += terms[n].re;
    sum = team.total(sum);
    if (rank == threads - 1) *q.row(i) = {variance - inverse * sum, 0};
  }
  GPUPROC_SHORT_LOOP
  for (int n = 1 + rank; n < band + 2; n += threads) q.row(i)[column(n)] = entries[n];
  team.sync();
}

/// Leaves x in right_side(), and the variances, which are the diagonal of Q's inverse, in
/// diagonal(). Within the band, each row of the inverse follows from the rows after it (Takahashi's
/// recurrence), so this costs little more than the elimination. first_diagonal() must be set.
/// All threads call eliminated() while `q` holds the eliminated rows and their inverse pivots.
template <class Team, class Eliminated>
GPUPROC_HOST_DEVICE void solve_with_variances(const BandSystem& q, const Team& team,
                                              const Eliminated& eliminated) {
  eliminate(q, team);
  if (team.row == 0 && team.column == 0) {
    invert_pivot(q, q.size, q.diagonal(q.size));
    q.right_side(q.size) = q.right_side(q.size) * q.inverse_pivot(q.size);
    q.border(q.size) = {own_variance(q, q.size), 0};
  }
  team.sync();
  eliminated();
  int i = q.size - 1;
  for (; i >= 0 && q.size - i < q.width; --i) invert_row(q, i, q.size - i, team);
  for (; i >= 0; --i) invert_row(q, i, q.width, team);
}

}  // namespace gpuproc
