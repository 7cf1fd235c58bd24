#pragma once

#include "kernels/cleaning/clutter_equations.hpp"

/// Solves the clutter's normal equations Q x = b where all edges are listed, in a time that grows
/// with the square of their size, by the generalised Schur algorithm.
///
/// Q less its copy one step down the diagonal is a sum of a few terms +-g g*. Their columns g are
/// Q's *generator*. Rotations gather its top row into the *leading* column, which is then a column
/// of Q's Cholesky factor. Moved down by one, it completes the generator of the remaining unknowns.
///
/// An identity matrix stands below Q, and zeros below -b. Once all of Q's rows have been
/// eliminated, those zeros have become x. So the factor is never stored.
namespace gpuproc {

struct ClutterGenerators {
  /// A launch eliminates this many unknowns. As many empty rows part Q's rows from the identity's,
  /// so that the leading column does not move from the one into the other.
  static constexpr Index kPanelRows = 32;
  /// The terms that are added come before those that are subtracted, which keeps the pivot
  /// positive.
  enum Column { kRightSide, kLeading, kFirstTerm };
  /// Q's first row and column give the leading column, and one term that is subtracted.
  static constexpr int kMostColumns = kFirstTerm + EdgeLists::kMostEdges + 1;

  struct Terms {
    int end_of_added;
    int end;
  };

  [[nodiscard]] static constexpr Index rows_for(Index size) { return 2 * size + kPanelRows + 1; }

  /// Each panel reads one of two copies of these, and writes the other.
  View<Complex128, 4> columns;  ///< (2, periods, kMostColumns, rows)
  View<double, 2> roots;        ///< (2, periods): the leading column's top. NaN if it has given up.
  View<Terms> terms;
  View<double, 2> least_pivots;  ///< (periods, delays): at these, an unknown depends on the others.

  [[nodiscard]] GPUPROC_HOST_DEVICE Index size() const { return least_pivots.shape[1]; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index first_of_identity() const { return size() + kPanelRows; }
  /// The end of the rows that are not zero, once some unknowns have been eliminated.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index end_after(Index unknowns) const {
    return first_of_identity() + unknowns + 1;
  }
};

struct BeginGeneratorKernel : ClutterGenerators {
  ClutterSums sums;
  EdgeLists lists;

  [[nodiscard]] Extent cells() const { return {sums.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return 4 * size(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index /*column*/, const Team& team) const {
    const View<Complex128> first = sums[system][kNearest];
    const double root = std::sqrt(first[0].re + find_least_pivots(system, team));
    const auto write = [&](int number, double identity, const auto& value) {
      const View<Complex128> column = columns[0][system][number];
      team.each({0, size()}, [&](Index i) { column[i] = value(i); });
      if (team.leads()) column[first_of_identity()] = {identity, 0};
    };
    int end = kFirstTerm;
    const auto write_edges = [&](int sign) {
      for (int slot = 0; slot < EdgeLists::kSlots; ++slot) {
        const Index weight = sign * lists.weights[system][slot];
        if (weight <= 0) continue;
        const double scale = std::sqrt(static_cast<double>(weight));
        write(end++, 0, [&](Index i) { return conj(lists.sent[system][slot][i]) * scale; });
      }
    };
    const auto below_top = [&](Index i) { return first[i] * (i == 0 ? 0 : 1 / root); };
    write(kRightSide, 0, [&](Index i) { return sums[system][kReceived][i] * -1.0; });
    write(kLeading, 1 / root, below_top);
    write_edges(1);
    const int end_of_added = end;
    write_edges(-1);
    write(end++, 1 / root, below_top);
    if (!team.leads()) return;
    roots[0][system] = root;
    terms[system] = {end_of_added, end};
  }

  /// Returns the damping.
  template <class Team>
  GPUPROC_HOST_DEVICE double find_least_pivots(Index system, const Team& team) const {
    const View<double> least = least_pivots[system];
    const auto step_to = [&](Index i) {
      double step = i == 0 ? sums[system][kNearest][0].re : 0;
      for (int slot = 0; slot < EdgeLists::kSlots; ++slot) {
        const Index weight = lists.weights[system][slot];
        if (weight != 0) step += static_cast<double>(weight) * power(lists.sent[system][slot][i]);
      }
      return step;
    };
    team.scan(
        Range{0, size()}, 0.0, [](double a, double b) { return a + b; }, step_to,
        [&](Index i, double diagonal) { least[i] = diagonal; });
    const double damping = damping_for(
        size(), [&](Index i) { return least[i]; }, team);
    team.each({0, size()}, [&](Index i) { least[i] = kDependentPivot * (least[i] + damping); });
    return damping;
  }
};

/// Eliminates a panel's unknowns. A team holds a *tile*: the panel's rows, which give the
/// rotations, then the rows from which the leading column moves into the team's own, and then
/// those.
struct RotatePanelKernel : ClutterGenerators {
  static constexpr Index kTileRows = 256;
  static constexpr Index kOwnRows = kTileRows - 2 * kPanelRows;
  static constexpr Index kTileStride = kTileRows + Planar::kPadding;
  static constexpr Index kTileValues = kTileStride * 2 * kMostColumns;
  /// Every GPU has this much.
  static constexpr Index shared_bytes = kTileValues * Index{sizeof(double)};
  static constexpr Index shared_limit = shared_bytes;
  static_assert(shared_bytes <= 48 * kKiB);

  Index panel;
  View<Complex128, 2> amplitudes;  ///< (periods, delays), which the last panel writes.

  [[nodiscard]] Extent cells() const {
    return {amplitudes.shape[0], divide_up(end_after(0), kOwnRows)};
  }
  [[nodiscard]] static Index cell_work() { return 4 * kPanelRows * kTileRows; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index number, const Team& team) const {
    if constexpr (Team::kSize == 1) {
      alignas(64) double values[kTileValues];
      rotate_tile(system, number, {values, {kMostColumns, 2, kTileStride}}, team);
    } else {
      rotate_tile(system, number, {team.shared_memory(), {kMostColumns, 2, kTileStride}}, team);
    }
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void rotate_tile(Index system, Index number, View<double, 3> tile,
                                       const Team& team) const {
    const Range pivots = piece({0, size()}, kPanelRows, panel);
    const Range own = piece({pivots.end, end_after(pivots.end)}, kOwnRows, number);
    const Index row_of_place_zero = own.begin - 2 * kPanelRows;
    const Range places{0, own.end - row_of_place_zero};
    const Terms used = terms[system];
    const Range identity{first_of_identity(), end_after(pivots.begin)};
    team.sync();
    for (int column = 0; column < used.end; ++column) {
      const Complex128* from = columns[panel % 2][system][column];
      team.each(places, [&, to = Planar{tile[column]}](Index place) {
        const Index row = place + (place < kPanelRows ? pivots.begin : row_of_place_zero);
        const bool is_held =
            (row >= pivots.begin && row < size()) || (row >= identity.begin && row < identity.end);
        to.set(place, is_held ? from[row] : Complex128{});
      });
    }
    double root = roots[panel % 2][system];
    for (Index top = 0; top < pivots.size(); ++top) {
      team.sync();
      root = eliminate_top(tile, used, {top, places.end}, root, team);
      if (root * root <= least_pivots[system][pivots.begin + top]) root = NAN;
    }
    team.sync();
    if (number == 0 && team.leads()) roots[1 - panel % 2][system] = root;
    if (pivots.end == size()) {
      team.each(intersect(own, shifted({0, size()}, first_of_identity())), [&](Index row) {
        amplitudes[system][row - first_of_identity()] =
            Planar{tile[kRightSide]}[row - row_of_place_zero];
      });
      return;
    }
    for (int column = 0; column < used.end; ++column) {
      Complex128* to = columns[1 - panel % 2][system][column];
      const Index first = row_of_place_zero + (column == kLeading ? pivots.size() : 0);
      team.each(own, [&, from = Planar{tile[column]}](Index row) { to[row] = from[row - first]; });
    }
  }

  /// Eliminates the unknown of the first of `places`, and returns the root of its pivot. The
  /// leading column stays where it is in memory, so its entries lie `places.begin` earlier.
  template <class Team>
  GPUPROC_HOST_DEVICE static double eliminate_top(View<double, 3> tile, Terms used, Range places,
                                                  double root, const Team& team) {
    const Index top = places.begin;
    const Range below{top + 1, places.end};
    const Planar leading{tile[kLeading]};
    for (int column = kFirstTerm; column < used.end; ++column) {
      const Planar term{tile[column]};
      const bool is_added = column < used.end_of_added;
      const Complex128 entry = term[top];
      const double next = std::sqrt(root * root + (is_added ? power(entry) : -power(entry)));
      const double cosine = root / next;
      const Complex128 sine = entry * (1 / next);
      if (is_added) {
        team.each(below, [=](Index i) {
          const Complex128 lead = leading[i - top];
          leading.set(i - top, plus_product(lead * cosine, conj(sine), term[i]));
          term.set(i, plus_product(term[i] * cosine, sine * -1.0, lead));
        });
      } else {
        // A hyperbolic rotation is stable if the term is made from the new leading entry.
        team.each(below, [=, shrink = next / root, slope = entry * (-1 / root)](Index i) {
          const Complex128 lead =
              plus_product(leading[i - top] * cosine, conj(sine) * -1.0, term[i]);
          leading.set(i - top, lead);
          term.set(i, plus_product(term[i] * shrink, slope, lead));
        });
      }
      root = next;
    }
    const Planar right{tile[kRightSide]};
    team.each(below, [=, factor = right[top] * (-1 / root)](Index i) {
      right.set(i, plus_product(right[i], factor, leading[i - top]));
    });
    return root;
  }
};

}  // namespace gpuproc
