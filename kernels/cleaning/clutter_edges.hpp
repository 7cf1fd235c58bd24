#pragma once

#include "kernels/cleaning/clutter.hpp"
#include "kernels/cleaning/usable_runs.hpp"

/// One step down a diagonal of the clutter's normal matrix Q moves every run of fitted samples by
/// one. So only Q's first row needs sums over all samples, and the rest follows from the *edges*,
/// at which a run begins (+) or ends (-):
///
///     Q(i, j) - Q(i - 1, j - 1) = sum over the edges of +-conj(sent(time - i)) * sent(time - j).
namespace gpuproc {

struct Edge {
  Index row;
  Index time;  ///< Its delay, less the clutter's first.
  int sign;
};

/// The edges in a block.
struct BlockEdges {
  ClutterModel model;
  UsableRuns runs;

  /// Calls visit(edge) for those of a period, in order, until it returns false.
  template <class Team, class Visit>
  GPUPROC_HOST_DEVICE void for_each(Index period, const Team& team, const Visit& visit) const {
    const Range rows = model.rows_of(period);
    // In a stream, few rows have edges, so the team looks at many at once.
    for (Index first = rows.begin; first < rows.end; first += Team::kSize) {
      const Range some = piece({first, rows.end}, Team::kSize, 0);
      const int with_edges = team.reduce(
          some, 0, [](int a, int b) { return a + b; },
          [&](Index row) { return edges_of(row, rows).empty() ? 0 : 1; });
      for (Index row = some.begin; with_edges > 0 && row < some.end; ++row) {
        const Range edges = edges_of(row, rows);
        for (Index n = edges.begin; n < edges.end; ++n) {
          const Index time = model.block_delays().begin + runs.edges[row][n] - model.delays.begin;
          if (!visit(Edge{row, time, n % 2 == 0 ? 1 : -1})) return;
        }
      }
    }
  }

  /// Adds factor * sent(time - k) to each values[k].
  template <class Team>
  GPUPROC_HOST_DEVICE void add_sent(Index row, Index time, Complex128 factor,
                                    View<Complex128> values, const Team& team) const {
    const Range earlier{time - values.size() + 1, time + 1};
    model.for_each_sent(row, earlier, team, [&](const ClutterModel::Sent& sent) {
      const Range lit = intersect(earlier, sent.delays);
      team.each({time - lit.end + 1, time - lit.begin + 1}, [&](Index k) {
        const Complex128 term = factor * sent[time - k];
        values[k].re += term.re;
        values[k].im += term.im;
      });
      team.sync();
    });
  }

 private:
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
};

/// The edges of some periods, for as long as they are few. Edges after equal samples share a slot.
/// That joins a run across blocks, and the pulses that repeat one code.
struct EdgeLists {
  static constexpr int kMostEdges = 8;
  /// One slot stays free for the next edge, until that has been compared with the others.
  static constexpr int kSlots = kMostEdges + 1;
  using Weights = std::array<Index, kSlots>;

  View<Complex128, 3> sent;  ///< (periods, kSlots, delays): sent(time - i), and zero for i = 0.
  View<Weights> weights;     ///< The sum of the signs of each slot's edges, or zero if it is free.
};

/// Adds a block's edges to the lists, up to the first for which there is no room.
struct ListEdgesKernel {
  static constexpr Index kAllListed = kHuge;

  BlockEdges edges;
  Index first_period;
  EdgeLists lists;
  View<Index> listed;  ///< How many of each period's edges it has taken, or kAllListed.

  [[nodiscard]] Extent cells() const { return {listed.size(), 1}; }
  [[nodiscard]] Index cell_work() const { return 4 * lists.sent.shape[2]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index number, Index /*column*/, const Team& team) const {
    EdgeLists::Weights weights = lists.weights[number];
    Index count = 0;
    bool has_room = true;
    edges.for_each(first_period + number, team, [&](const Edge& edge) {
      has_room = list(edge, lists.sent[number], weights, team);
      count += has_room ? 1 : 0;
      return has_room;
    });
    team.sync();
    if (!team.leads()) return;
    lists.weights[number] = weights;
    listed[number] = has_room ? kAllListed : count;
  }

  template <class Team>
  GPUPROC_HOST_DEVICE bool list(const Edge& edge, View<Complex128, 2> slots,
                                EdgeLists::Weights& weights, const Team& team) const {
    int spare = 0;
    while (weights[spare] != 0) ++spare;
    const View<Complex128> sent = slots[spare];
    team.sync();
    team.each({0, sent.size()}, [&](Index i) { sent[i].re = sent[i].im = 0; });
    team.sync();
    edges.add_sent(edge.row, edge.time - 1, {1, 0}, sent.part({1, sent.size()}), team);
    const auto equals = [&](const auto& other) {
      return team.reduce(
                 Range{0, sent.size()}, 0, [](int a, int b) { return a + b; },
                 [&](Index i) { return power(sent[i] - other(i)) == 0 ? 0 : 1; }) == 0;
    };
    if (equals([](Index) { return Complex128{}; })) return true;
    int used = 0;
    for (int slot = 0; slot < EdgeLists::kSlots; ++slot) {
      if (weights[slot] == 0) continue;
      ++used;
      if (!equals([&](Index i) { return slots[slot][i]; })) continue;
      weights[slot] += edge.sign;
      return true;
    }
    if (used < EdgeLists::kMostEdges) weights[spare] = edge.sign;
    return used < EdgeLists::kMostEdges;
  }
};

}  // namespace gpuproc
