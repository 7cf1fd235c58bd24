#pragma once

#include "kernels/cleaning/clutter.hpp"
#include "kernels/cleaning/usable_runs.hpp"
#include "kernels/pulsed/band_solver.hpp"

/// The normal equations of the clutter's fit. One system may have thousands of unknowns, so many
/// teams eliminate them together, a *panel* of rows at a time.
namespace gpuproc {

/// The normal equations of some consecutive periods.
struct ClutterSystems {
  View<Complex128, 2> values;
  Index first_period;
  int size;
  int width;

  [[nodiscard]] GPUPROC_HOST_DEVICE BandSystem operator[](Index i) const {
    return {values[i], size, width};
  }
};

/// Adds a block to the normal equations. One step down a diagonal of their matrix moves every run
/// of fitted samples by one. So an entry differs from the one before it only by terms at the runs'
/// edges, and only the first row needs sums over all samples. The other rows get those differences.
struct AddClutterKernel {
  ClutterModel model;
  ClutterTerms terms;
  UsableRuns runs;
  ClutterSystems systems;

  [[nodiscard]] Extent cells() const { return {terms.values.shape[0], systems.size}; }
  /// A team larger than a warp would only walk through more rows to reach those with edges.
  [[nodiscard]] Index cell_work() const { return std::min<Index>(systems.width, kMostWorkForWarp); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index number, Index i, const Team& team) const {
    const Index period = terms.first_period + number;
    const BandSystem q = systems[period - systems.first_period];
    const View<Complex128, 3> slices = terms.values[number];
    const Doubles<4> sums = team.template sums<4>({0, slices.shape[0]}, [&](Index slice) {
      const Complex128 right = slices[slice][kReceived][i];
      const Complex128 first = slices[slice][kNearest][i];
      return Doubles<4>{right.re, right.im, first.re, first.im};
    });
    if (team.leads()) {
      q.right_side(i) = q.right_side(i) + Complex128{sums[0], sums[1]};
      if (i < q.width) q.row(0)[i] = q.row(0)[i] + Complex128{sums[2], -sums[3]};
    }
    const Range rows = model.rows_of(period);
    // In a stream, few rows have edges, so the team looks at many at once.
    for (Index first = rows.begin; i > 0 && first < rows.end; first += Team::kSize) {
      const Range some = piece({first, rows.end}, Team::kSize, 0);
      const int with_edges = team.reduce(
          some, 0, [](int a, int b) { return a + b; },
          [&](Index row) { return edges_of(row, rows).empty() ? 0 : 1; });
      for (Index row = some.begin; with_edges > 0 && row < some.end; ++row) {
        const Range edges = edges_of(row, rows);
        for (Index edge = edges.begin; edge < edges.end; ++edge) {
          const Index time =
              model.block_delays().begin + runs.edges[row][edge] - model.delays.begin - i;
          add_edge(row, time, edge % 2 == 0 ? 1 : -1, {q.row(i), {q.band_of(i)}}, team);
        }
      }
    }
  }

  /// The edges of one of a period's `rows` that no other row's cancel.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range edges_of(Index row, Range rows) const {
    return {row > rows.begin && runs_on(row - 1) ? 1 : 0,
            runs.edge_counts[row] - (row + 1 < rows.end && runs_on(row) ? 1 : 0)};
  }

  /// True if a stream's run goes on in the next row. The terms of those two edges would cancel.
  [[nodiscard]] GPUPROC_HOST_DEVICE bool runs_on(Index row) const {
    const PulsePlaces& places = model.block.places;
    const Index pulse = model.block.first_pulse + row;
    return places.is_stream && runs.edge_counts[row] > 0 && runs.edge_counts[row + 1] > 0 &&
           places.start(pulse) + runs.edges[row][runs.edge_counts[row] - 1] ==
               places.start(pulse + 1) + runs.edges[row + 1][0];
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void add_edge(Index row, Index time, double sign, View<Complex128> band,
                                    const Team& team) const {
    Complex128 factor{};
    model.for_each_sent(row, {time, time + 1}, team, [&](const ClutterModel::Sent& sent) {
      factor = factor + conj(sent[time]) * sign;
    });
    if (power(factor) == 0) return;
    const Range earlier{time - band.size() + 1, time + 1};
    model.for_each_sent(row, earlier, team, [&](const ClutterModel::Sent& sent) {
      const Range lit = intersect(earlier, sent.delays);
      team.each({time - lit.end + 1, time - lit.begin + 1}, [&](Index k) {
        const Complex128 term = factor * sent[time - k];
        band[k].re += term.re;
        band[k].im += term.im;
      });
      team.sync();
    });
  }
};

/// Turns the differences that AddClutterKernel has left into the matrix, a diagonal at a time.
struct CompleteMatrixKernel {
  ClutterSystems systems;

  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], systems.width}; }
  [[nodiscard]] Index cell_work() const { return systems.size; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index k, const Team& team) const {
    const BandSystem q = systems[system];
    team.scan(
        Range{0, q.size - k}, Complex128{}, [](Complex128 a, Complex128 b) { return a + b; },
        [&](Index i) { return q.row(i)[k]; }, [&](Index i, Complex128 sum) { q.row(i)[k] = sum; });
    if (k > 0) return;
    team.sync();
    // A little damping keeps the amplitudes small where the delays cannot be told apart.
    const double largest = team.reduce(
        Range{0, q.size}, 0.0, [](double a, double b) { return a > b ? a : b; },
        [&](Index i) { return q.diagonal(i); });
    team.each({0, q.size},
              [&](Index i) { q.first_diagonal(i) = q.diagonal(i) += 1e-12 * largest; });
  }
};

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
