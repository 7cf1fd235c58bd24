#pragma once

#include "kernels/lags/kernel.hpp"

namespace gpuproc::lags {

/// A gate whose diagonal is this far below the largest holds only rounding errors.
constexpr double kUnseen = 1e-12;
/// An unknown is not determined if the others raise its variance by more than this.
constexpr double kMostInflation = 1e8;

GPUPROC_HOST_DEVICE bool is_singular(const BandSystem& q, Index i) {
  const double inflation = q.diagonal(i) * q.first_diagonal(i);
  return q.first_diagonal(i) > 0 && !(inflation > 0.5 && inflation < kMostInflation);
}

GPUPROC_HOST_DEVICE BandSystem system_of(const SolveLagsKernel& job, Index lag) {
  return {job.systems + job.grid.lags[lag].offset, job.grid.gates, job.grid.lags[lag].width};
}

/// False for a guard gate.
GPUPROC_HOST_DEVICE bool is_shown(const LagGrid& grid, Index i) {
  return i < grid.shown_gates || i == grid.gates;
}

/// `q` has been solved.
GPUPROC_HOST_DEVICE void write_unknown(const SolveLagsKernel& job, Index lag, const BandSystem& q,
                                       Index i) {
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  const bool known = q.first_diagonal(i) > 0 && !is_singular(q, i);
  if (job.unknowns != nullptr) {
    job.unknowns[lag * (q.size + 1) + i] = {q.right_side(i), known ? q.diagonal(i) : kNaN,
                                            q.first_diagonal(i), 1};
  }
  if (!is_shown(job.grid, i)) return;
  const Complex128 value = q.right_side(i) * job.power;
  const Index place = i * job.grid.lag_count + lag;
  (i < q.size ? job.acf[place] : job.background[lag]) =
      known ? Complex64{static_cast<float>(value.re), static_cast<float>(value.im)}
            : Complex64{kNaN, kNaN};
  (i < q.size ? job.variance[place] : job.background_variance[lag]) =
      known ? static_cast<float>(q.diagonal(i) * job.power * job.power) : kNaN;
}

/// `q` is the lag's system, or a copy of it.
template <class Team>
GPUPROC_HOST_DEVICE void solve(const SolveLagsKernel& job, Index lag, const BandSystem& q,
                               const Team& team) {
  const LagGrid& grid = job.grid;
  const int rank = team.row * team.columns + team.column;
  const int threads = team.rows * team.columns;
  double largest = 0;
  for (int i = 0; i < q.size; ++i) largest = q.row(i)->re > largest ? q.row(i)->re : largest;
  for (Index i = rank; i <= q.size; i += threads) {
    q.first_diagonal(i) = i == q.size || q.diagonal(i) > kUnseen * largest ? q.diagonal(i) : 0;
  }
  team.sync();
  solve_with_variances(q, team, [&] {
    if (job.factors == nullptr) return;
    const Index values = q.row(q.size + 1) - q.values;
    for (Index i = rank; i < values; i += threads)
      job.factors[grid.lags[lag].offset + i] = q.values[i];
    team.sync();
  });
  for (Index i = rank; i <= q.size; i += threads) write_unknown(job, lag, q, i);
  if (rank >= team.warp) return;
  int singular = 0;
  for (int i = rank % team.lanes; i <= q.size; i += team.lanes)
    singular += is_shown(grid, i) && is_singular(q, i) ? 1 : 0;
  singular = team.total(singular);
  if (rank == 0) job.singular[lag] = singular;
}

}  // namespace gpuproc::lags
