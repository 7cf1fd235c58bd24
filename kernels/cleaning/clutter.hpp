#pragma once

#include "kernels/cleaning/offset.hpp"
#include "kernels/cleaning/usable_runs.hpp"
#include "kernels/pulsed/band_solver.hpp"

/// The least-squares fit of an echo by motionless copies of what was sent, one for each delay:
///
///     z(t) = sum over d of h[d] * sent(t - d).
///
/// All sums are in double precision, since the amplitudes of an oversampled code's delays nearly
/// cancel.
namespace gpuproc {

/// What was sent around a block's pulses. Unknown samples of a code count as zero.
struct ClutterModel {
  BlockSamples block;
  BlockCodes codes;
  Range delays;
  PeriodRun periods;
  const Offsets* offsets;

  /// A code as one pulse hears it, to be indexed by that pulse's delays.
  struct Sent {
    const Complex64* code;
    Range delays;
    Complex64 offset;
    [[nodiscard]] GPUPROC_HOST_DEVICE Complex128 operator[](Index delay) const {
      return widened(finite_or_zero(get(code[delay - delays.begin]) - offset));
    }
  };

  /// Calls visit(sent) for each code that was sent at some of the delays `during` of a pulse.
  template <class Team, class Visit>
  GPUPROC_HOST_DEVICE void for_each_sent(Index row, Range during, const Team& team,
                                         const Visit& visit) const {
    const Index pulse = block.first_pulse + row;
    const Complex64 offset = offsets[periods.period_of(pulse)].tx;
    codes.for_each_at(block.places, pulse, during, [&](Index, const Complex64* code, Index delay) {
      const Range own = shifted({0, codes.length()}, delay);
      if (intersect(own, during).empty()) return;
      visit(Sent{code, own, offset_of_code({code, {own.size()}}, offset, team)});
    });
  }

  /// A block that is fitted holds consecutive delays.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range block_delays() const {
    return shifted({0, block.values.shape[1]}, block.tiles[0].delay);
  }
};

/// Complex values in double precision, as a row of real parts and one of imaginary parts, which
/// vectorises best. kMargin zeros lie before and after them, so that sums need no bounds.
struct Planar {
  static constexpr Index kMargin = 32;

  View<double, 2> parts;

  [[nodiscard]] static Index length_for(Index values) { return values + 2 * kMargin; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index size() const { return parts.shape[1] - 2 * kMargin; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex128 operator[](Index i) const {
    return {parts[0][kMargin + i], parts[1][kMargin + i]};
  }
  GPUPROC_HOST_DEVICE void set(Index i, Complex128 value) const {
    parts[0][kMargin + i] = value.re;
    parts[1][kMargin + i] = value.im;
  }
};

/// Planar::kMargin neighbouring sums, which a team's members share among them.
template <class Team>
struct SlidingSums {
  static constexpr int kCount = Planar::kMargin;
  static constexpr int kOwn = (kCount + Team::kSize - 1) / Team::kSize;

  double re[kOwn] = {};
  double im[kOwn] = {};

  /// Adds factor * values[first + i] to each sum i.
  GPUPROC_HOST_DEVICE void add(Complex128 factor, const Planar& values, Index first,
                               const Team& team) {
    if (team.rank >= kCount) return;
    for (int own = 0; own < kOwn; ++own) {
      const Complex128 value = values[first + own * Team::kSize + team.rank];
      re[own] = re[own] + factor.re * value.re - factor.im * value.im;
      im[own] = im[own] + factor.re * value.im + factor.im * value.re;
    }
  }

  /// Calls visit(i, sum) for the first `count` sums.
  template <class Visit>
  GPUPROC_HOST_DEVICE void for_each(Index count, const Team& team, const Visit& visit) const {
    for (int own = 0; own < kOwn; ++own) {
      const Index i = own * Team::kSize + team.rank;
      if (i < count) visit(i, Complex128{re[own], im[own]});
    }
  }
};

/// A warp takes SlidingSums, whatever their work is.
constexpr Index kWorkOfSlidingSums = 1024;

/// What the codes are correlated with: the echo, for the right side of the normal equations, and
/// what was sent as it arrives at the nearest delay, for their first column.
enum FittedSignal { kReceived, kNearest, kFittedSignals };

/// Leaves in the block only the samples that are fitted, which are a valid pulse's own, and writes
/// both signals at those samples.
struct WriteSignalsKernel {
  ClutterModel model;
  const double* energies;
  View<double, 4> signals;  ///< (pulses, kFittedSignals), each a Planar that starts as zeros.

  [[nodiscard]] Extent cells() const { return {signals.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return signals.shape[3]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const PulsePlaces& places = model.block.places;
    const Index pulse = model.block.first_pulse + row;
    const Range all = model.block_delays();
    const Index end =
        energies[row] > 0 ? places.own_samples(pulse).end - places.origin(pulse) : all.begin;
    const View<Complex64> samples = model.block.values[row];
    const Planar received{signals[row][kReceived]};
    team.each({0, all.size()}, [&](Index i) {
      const Complex64 z = kept_if(all.begin + i < end, get(samples[i]), kMissing);
      put(samples[i], z);
      received.set(i, widened(finite_or_zero(z)));
    });
    const Planar nearest{signals[row][kNearest]};
    const Range times = shifted(all, -model.delays.begin);
    model.for_each_sent(row, times, team, [&](const ClutterModel::Sent& sent) {
      team.sync();
      team.each(shifted(intersect(times, sent.delays), -times.begin), [&](Index i) {
        if (is_finite(samples[i])) nearest.set(i, nearest[i] + sent[times.begin + i]);
      });
    });
  }
};

struct CorrelateClutterKernel {
  ClutterModel model;
  View<double, 4> signals;
  View<Complex128, 3> terms;  ///< What each pulse adds: (pulses, kFittedSignals, delays).

  [[nodiscard]] Extent cells() const {
    return {terms.shape[0] * kFittedSignals, divide_up(terms.shape[2], Planar::kMargin)};
  }
  [[nodiscard]] static Index cell_work() { return kWorkOfSlidingSums; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row_and_signal, Index part, const Team& team) const {
    const Index row = row_and_signal / kFittedSignals;
    const Index signal = row_and_signal % kFittedSignals;
    const Planar values{signals[row][signal]};
    const Range all = model.block_delays();
    const Range some = piece(model.delays, Planar::kMargin, part);
    const Range heard{all.begin - some.end + 1, all.end - some.begin};
    SlidingSums<Team> sums;
    model.for_each_sent(row, heard, team, [&](const ClutterModel::Sent& sent) {
      const Range times = intersect(heard, sent.delays);
      for (Index time = times.begin; time < times.end; ++time) {
        sums.add(conj(sent[time]), values, time + some.begin - all.begin, team);
      }
    });
    sums.for_each(some.size(), team, [&](Index i, Complex128 sum) {
      terms[row][signal][some.begin - model.delays.begin + i] = sum;
    });
  }
};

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
  View<const Complex128, 3> terms;
  UsableRuns runs;
  ClutterSystems systems;

  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], systems.size}; }
  [[nodiscard]] Index cell_work() const { return Index{systems.width} + terms.shape[0]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index i, const Team& team) const {
    const BandSystem q = systems[system];
    const Range rows = intersect(
        {0, terms.shape[0]},
        shifted(model.periods.pulses_of(systems.first_period + system), -model.block.first_pulse));
    const Doubles<4> sums = team.template sums<4>(rows, [&](Index row) {
      const Complex128 right = terms[row][kReceived][i];
      const Complex128 first = terms[row][kNearest][i];
      return Doubles<4>{right.re, right.im, first.re, first.im};
    });
    if (team.leads()) {
      q.right_side(i) = q.right_side(i) + Complex128{sums[0], sums[1]};
      if (i < q.width) q.row(0)[i] = q.row(0)[i] + Complex128{sums[2], -sums[3]};
    }
    for (Index row = rows.begin; i > 0 && row < rows.end; ++row) {
      for (Index edge = 0; edge < runs.edge_counts[row]; ++edge) {
        const Index time =
            model.block_delays().begin + runs.edges[row][edge] - model.delays.begin - i;
        add_edge(row, time, edge % 2 == 0 ? 1 : -1, {q.row(i), {q.band_of(i)}}, team);
      }
    }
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

/// Solves each period's equations, which it overwrites.
struct SolveClutterKernel {
  static constexpr bool kHasFewCells = true;

  ClutterSystems systems;
  View<double, 3> amplitudes;  ///< A Planar for each period, whose margins are zeros already.

  [[nodiscard]] Extent cells() const { return {systems.values.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return Index{systems.width} * systems.width; }

  /// A team as the rectangle that the band solver takes.
  template <class Team>
  struct Rectangle {
    static constexpr int columns = Team::kSize < 32 ? Team::kSize : 32;
    static constexpr int rows = Team::kSize / columns;
    int row;
    int column;
    GPUPROC_HOST_DEVICE static void sync() { Team::sync(); }
  };

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index system, Index /*column*/, const Team& team) const {
    const BandSystem q = systems[system];
    double largest = q.diagonal(0);
    for (Index i = 1; i < q.size; ++i) {
      team.each({0, q.band_of(i)}, [&](Index k) { q.row(i)[k] = q.row(i)[k] + q.row(i - 1)[k]; });
    }
    team.sync();
    // A little damping keeps the amplitudes small where the delays cannot be told apart.
    for (Index i = 1; i < q.size; ++i) largest = std::max(largest, q.diagonal(i));
    team.sync();
    team.each({0, q.size},
              [&](Index i) { q.first_diagonal(i) = q.diagonal(i) += 1e-12 * largest; });
    team.sync();
    using Solvers = Rectangle<Team>;
    eliminate(q, Solvers{team.rank / Solvers::columns, team.rank % Solvers::columns});
    for (Index i = q.size - 1; i >= 0; --i) {
      const Complex128 x = q.right_side(i) * q.inverse_pivot(i);
      if (team.leads()) Planar{amplitudes[systems.first_period + system]}.set(i, x);
      team.each({1, std::min<Index>(q.width, i + 1)},
                [&](Index k) { q.right_side(i - k) = q.right_side(i - k) - q.row(i - k)[k] * x; });
      team.sync();
    }
  }
};

/// Subtracts each period's fit from its samples.
struct SubtractClutterKernel {
  ClutterModel model;
  View<double, 3> amplitudes;

  [[nodiscard]] Extent cells() const {
    const Extent tiles = model.block.by_tile();
    return {
        tiles.rows * tiles.columns,
        divide_up(std::min(model.block.values.shape[1], Index{Tile::kLongest}), Planar::kMargin)};
  }
  [[nodiscard]] static Index cell_work() { return kWorkOfSlidingSums; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row_and_tile, Index part, const Team& team) const {
    const Index row = row_and_tile / model.block.tiles.size();
    const Tile tile = model.block.tiles[row_and_tile % model.block.tiles.size()];
    const Range some = piece(tile.delays(), Planar::kMargin, part);
    if (some.empty()) return;
    const Planar fit{amplitudes[model.periods.period_of(model.block.first_pulse + row)]};
    const Range heard{some.begin - model.delays.end + 1, some.end - model.delays.begin};
    SlidingSums<Team> sums;
    model.for_each_sent(row, heard, team, [&](const ClutterModel::Sent& sent) {
      const Range times = intersect(heard, sent.delays);
      for (Index time = times.begin; time < times.end; ++time) {
        sums.add(sent[time], fit, some.begin - time - model.delays.begin, team);
      }
    });
    const auto samples = model.block.by_delay(row, tile);
    sums.for_each(some.size(), team, [&](Index i, Complex128 sum) {
      samples[some.begin + i] = narrowed(widened(samples[some.begin + i]) - sum);
    });
  }
};

}  // namespace gpuproc
