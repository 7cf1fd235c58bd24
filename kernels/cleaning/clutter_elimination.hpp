#pragma once

#include "kernels/cleaning/clutter_equations.hpp"

/// Solves any normal equations of the clutter, in a time that grows with the cube of their size.
/// One system may have thousands of unknowns, so many teams eliminate them together, a *panel* of
/// rows at a time.
namespace gpuproc {

/// Takes the unknowns `pivots` out of some `columns` of the later equation `i`. Its right side goes
/// with its diagonal. An entry is loaded and stored once for `AtOnce` pivots, whose factors stay in
/// registers.
template <int AtOnce, class Team>
GPUPROC_HOST_DEVICE void eliminate_from(const BandSystem& q, Range pivots, Index i, Range columns,
                                        const Team& team) {
  Complex128* to = q.row(i) - i;
  for (Index first = std::max(pivots.begin, i - q.width + 1); first < pivots.end; first += AtOnce) {
    const auto pivot_of = [&](int n) { return std::min(first + n, pivots.end - 1); };
    const Complex128* from[AtOnce];
    Complex128 factors[AtOnce];
    for (int n = 0; n < AtOnce; ++n) {
      from[n] = q.row(pivot_of(n)) - pivot_of(n);
      factors[n] = conj(from[n][i]) * (first + n < pivots.end ? -q.inverse_pivot(pivot_of(n)) : 0);
    }
    // The bands of the first few pivots have ended before the last columns.
    const auto update = [&](Index j, Index ended) {
      Complex128 sum{to[j].re, to[j].im};
      for (int n = 0; n < AtOnce; ++n) {
        if (n >= ended) sum = plus_product(sum, factors[n], {from[n][j].re, from[n][j].im});
      }
      to[j].re = sum.re;
      to[j].im = sum.im;
    };
    const Index first_end = first + q.width;
    team.each(intersect(columns, {i, first_end}), [&](Index j) { update(j, 0); });
    team.each(intersect(columns, {first_end, pivot_of(AtOnce - 1) + q.width}),
              [&](Index j) { update(j, j - first_end + 1); });
    if (team.leads() && columns.begin <= i) {
      Complex128 sum = q.right_side(i);
      for (int n = 0; n < AtOnce; ++n)
        sum = plus_product(sum, factors[n], q.right_side(pivot_of(n)));
      q.right_side(i) = sum;
    }
    team.sync();
  }
}

struct Panel {
  static constexpr Index kMostRows = 32;

  ClutterSystems systems;
  Range rows;

  /// The later unknowns that its equations touch.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range later() const {
    return {rows.end, std::min<Index>(systems.size, rows.end + systems.width - 1)};
  }
};

/// A team for each square of a panel. Each pivot waits for the one before, so a GPU gives every row
/// a warp of its own.
struct PanelSquares : Panel {
  static constexpr bool kHasFewCells = true;

  [[nodiscard]] Index cell_work() const { return 4 * rows.size() * kMostRows * kMostRows; }

  template <class Team>
  GPUPROC_HOST_DEVICE void eliminate(const BandSystem& q, Index pivot, Range columns,
                                     const Team& team) const {
    team.each_by_warp(
        {pivot + 1, rows.end}, [&](Index i, const auto& warp) __attribute__((always_inline)) {
          eliminate_from<1>(q, {pivot, pivot + 1}, i, columns, warp);
        });
    team.sync();
  }
};

/// Eliminates a panel's unknowns from the square on the diagonal, and finds their pivots.
struct EliminateOnDiagonalKernel : PanelSquares {
  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], 1}; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index /*column*/, const Team& team) const {
    const BandSystem q = systems[system];
    for (Index pivot = rows.begin; pivot < rows.end; ++pivot) {
      if (team.leads()) invert_pivot(q, static_cast<int>(pivot), q.diagonal(pivot));
      team.sync();
      eliminate(q, pivot, rows, team);
    }
  }
};

/// Eliminates them from its other squares.
struct EliminateInPanelKernel : PanelSquares {
  [[nodiscard]] Extent cells() const {
    return {systems.values.shape[0], divide_up(later().size(), kMostRows)};
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index square, const Team& team) const {
    for (Index pivot = rows.begin; pivot < rows.end; ++pivot)
      eliminate(systems[system], pivot, piece(later(), kMostRows, square), team);
  }
};

/// Eliminates them from the equations after it, a team for each.
struct EliminateAfterPanelKernel : Panel {
  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], later().size()}; }
  [[nodiscard]] Index cell_work() const { return rows.size() * later().size(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index after, const Team& team) const {
    constexpr int kAtOnce = Team::kSize == 1 ? 4 : 8;
    eliminate_from<kAtOnce>(systems[system], rows, rows.end + after, later(), team);
  }
};

/// Finds the amplitudes from the last to the first, once all unknowns have been eliminated.
struct SubstituteKernel {
  static constexpr bool kHasFewCells = true;

  ClutterSystems systems;
  View<Complex128, 2> amplitudes;  ///< (periods, delays)

  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return Index{4} * systems.width; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index /*column*/, const Team& team) const {
    const BandSystem q = systems[system];
    const View<Complex128> x = amplitudes[systems.first_period + system];
    for (Index i = q.size - 1; i >= 0; --i) {
      const Doubles<2> known = team.template sums<2>({1, q.band_of(i)}, [&](Index k) {
        const Complex128 term = q.row(i)[k] * x[i + k];
        return Doubles<2>{term.re, term.im};
      });
      if (team.leads())
        x[i] = (q.right_side(i) - Complex128{known[0], known[1]}) * q.inverse_pivot(i);
      team.sync();
    }
  }
};

}  // namespace gpuproc
