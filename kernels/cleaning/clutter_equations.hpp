#pragma once

#include "kernels/cleaning/clutter_correlation.hpp"
#include "kernels/cleaning/clutter_edges.hpp"
#include "kernels/pulsed/band_solver.hpp"

/// The normal equations of the clutter's fit, for a batch of consecutive periods.
namespace gpuproc {

/// Their right sides and first columns: (periods, kFittedSignals, delays).
using ClutterSums = View<Complex128, 3>;

struct AddTermsKernel {
  ClutterTerms terms;
  ClutterSums sums;  ///< Of the periods that `terms` has.

  [[nodiscard]] Extent cells() const { return {sums.shape[0], sums.shape[2]}; }
  [[nodiscard]] Index cell_work() const { return terms.values.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index period, Index i, const Team& team) const {
    const View<Complex128, 3> slices = terms.values[period];
    for (int signal = 0; signal < kFittedSignals; ++signal) {
      const Doubles<2> sum = team.template sums<2>({0, slices.shape[0]}, [&](Index slice) {
        const Complex128 term = slices[slice][signal][i];
        return Doubles<2>{term.re, term.im};
      });
      Complex128& total = sums[period][signal][i];
      if (team.leads()) total = total + Complex128{sum[0], sum[1]};
    }
  }
};

/// A little more on the diagonal keeps the amplitudes small where the delays cannot be told apart.
/// If nothing was sent, any amount leaves them zero.
template <class Team, class Diagonal>
GPUPROC_HOST_DEVICE double damping_for(Index size, const Diagonal& diagonal, const Team& team) {
  const double largest = team.reduce(
      Range{0, size}, 0.0, [](double a, double b) { return a > b ? a : b; }, diagonal);
  return largest > 0 ? 1e-12 * largest : 1;
}

/// The whole matrices. Until they are completed, an entry is its difference from the one before it
/// on its diagonal.
struct ClutterSystems {
  View<Complex128, 2> values;
  Index first_period;
  int size;
  int width;

  [[nodiscard]] GPUPROC_HOST_DEVICE BandSystem operator[](Index i) const {
    return {values[i], size, width};
  }
};

/// Begins the matrices with the edges that have been listed.
struct BeginMatrixKernel {
  EdgeLists lists;
  ClutterSystems systems;

  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], systems.size}; }
  [[nodiscard]] Index cell_work() const { return systems.width; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index i, const Team& team) const {
    const BandSystem q = systems[system];
    Complex128* row = q.row(i);
    team.each({0, q.band_of(i)}, [&](Index k) { row[k].re = row[k].im = 0; });
    for (int slot = 0; slot < EdgeLists::kSlots; ++slot) {
      const Index weight = lists.weights[system][slot];
      if (weight == 0) continue;
      const Complex128* sent = &lists.sent[system][slot][i];
      const Complex128 factor = conj(*sent) * static_cast<double>(weight);
      team.each({0, q.band_of(i)},
                [&](Index k) { row[k] = plus_product(row[k], factor, sent[k]); });
    }
  }
};

/// Adds a block's edges to the matrices, but for those that have been listed.
struct AddEdgesKernel {
  BlockEdges edges;
  ClutterSystems systems;
  const Index* listed;  ///< As ListEdgesKernel leaves it, or null if that has not seen the block.

  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], systems.size - 1}; }
  /// A team larger than a warp would only walk through more rows to reach those with edges.
  [[nodiscard]] Index cell_work() const { return std::min<Index>(systems.width, kMostWorkForWarp); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index after_first, const Team& team) const {
    const BandSystem q = systems[system];
    const Index i = after_first + 1;
    Index to_skip = listed == nullptr ? 0 : listed[system];
    edges.for_each(systems.first_period + system, team, [&](const Edge& edge) {
      if (to_skip-- > 0) return true;
      const Index time = edge.time - i;
      Complex128 factor{};
      edges.model.for_each_sent(
          edge.row, {time, time + 1}, team, [&](const ClutterModel::Sent& sent) {
            factor = factor + conj(sent[time]) * static_cast<double>(edge.sign);
          });
      if (power(factor) > 0)
        edges.add_sent(edge.row, time, factor, {q.row(i), {q.band_of(i)}}, team);
      return true;
    });
  }
};

/// Sums the differences up, a diagonal at a time, and adds the right side.
struct CompleteMatrixKernel {
  ClutterSums sums;
  ClutterSystems systems;

  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], systems.width}; }
  [[nodiscard]] Index cell_work() const { return systems.size; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index k, const Team& team) const {
    const BandSystem q = systems[system];
    team.scan(
        Range{0, q.size - k}, Complex128{}, [](Complex128 a, Complex128 b) { return a + b; },
        [&](Index i) { return i == 0 ? conj(sums[system][kNearest][k]) : q.row(i)[k]; },
        [&](Index i, Complex128 sum) { q.row(i)[k] = sum; });
    if (k > 0) return;
    team.sync();
    const double damping = damping_for(
        q.size, [&](Index i) { return q.diagonal(i); }, team);
    team.each({0, q.size}, [&](Index i) {
      q.first_diagonal(i) = q.diagonal(i) += damping;
      q.right_side(i) = sums[system][kReceived][i];
    });
  }
};

}  // namespace gpuproc
