#pragma once

#include "kernels/reader/block.hpp"

namespace gpuproc {

/// The columns of a block that hold usable samples, as runs. Each row lists the columns at which a
/// run begins or ends, in ascending order.
struct UsableRuns {
  View<Index, 2> edges;  ///< (pulses, columns + 1)
  Index* edge_counts;

  /// Calls visit(range) for the usable ones of `columns`.
  template <class Visit>
  GPUPROC_HOST_DEVICE void for_each_within(Index row, Range columns, const Visit& visit) const {
    const Index* own = edges[row];
    const Index runs = edge_counts[row] / 2;
    Index run = 0;
    for (Index high = runs; run < high;) {
      const Index middle = (run + high) / 2;
      own[2 * middle + 1] <= columns.begin ? run = middle + 1 : high = middle;
    }
    for (; run < runs && own[2 * run] < columns.end; ++run) {
      visit(intersect(columns, {own[2 * run], own[2 * run + 1]}));
    }
  }
};

struct FindRunsKernel {
  View<const Complex64, 2> samples;
  UsableRuns runs;

  [[nodiscard]] Extent cells() const { return {samples.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return samples.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const View<const Complex64> own = samples[row];
    const auto is_usable = [own](Index i) { return i >= 0 && i < own.size() && is_finite(own[i]); };
    const auto edges_at = [&](Index i) { return is_usable(i) != is_usable(i - 1) ? 1 : 0; };
    const auto plus = [](int a, int b) { return a + b; };
    // Most stretches have no edge, and counting their usable samples is much faster than a scan.
    constexpr Index kStretch = Team::kSize == 1 ? 128 : 8 * Team::kSize;
    Index count = 0;
    for (Index first = 0; first <= own.size(); first += kStretch) {
      const Range some = intersect({first, first + kStretch}, {0, own.size() + 1});
      if (some.end <= own.size()) {
        const int usable =
            team.reduce(some, 0, plus, [&](Index i) { return is_finite(get(own[i])) ? 1 : 0; });
        if (usable == (count % 2 == 1 ? some.size() : 0)) continue;
      }
      count += team.scan(some, 0, plus, edges_at, [&](Index i, int so_far) {
        if (edges_at(i) != 0) runs.edges[row][count + so_far - 1] = i;
      });
    }
    if (team.leads()) runs.edge_counts[row] = count;
  }
};

}  // namespace gpuproc
