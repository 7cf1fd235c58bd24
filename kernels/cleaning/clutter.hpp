#pragma once

#include "kernels/cleaning/double_fft.hpp"
#include "kernels/cleaning/offset.hpp"

/// The least-squares fit of an echo by motionless copies of what was sent, one for each delay:
///
///     z(t) = sum over d of h[d] * sent(t - d).
///
/// All sums are in double precision, since the amplitudes of an oversampled code's delays nearly
/// cancel. This file has the sums over the samples, and clutter_equations.hpp finds h from them.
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
    const Complex64 offset = offsets[period_of(row)].tx;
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
  [[nodiscard]] GPUPROC_HOST_DEVICE Index period_of(Index row) const {
    return periods.period_of(block.first_pulse + row);
  }
  /// The samples from one row's start to another's.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index lag(Index from, Index to) const {
    return block.places.start(block.first_pulse + to) -
           block.places.start(block.first_pulse + from);
  }
  /// The block's rows that belong to one of the `periods`.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range rows_of(Index period) const {
    return intersect({0, block.values.shape[0]},
                     shifted(periods.pulses_of(period), -block.first_pulse));
  }
};

/// The samples that one transform covers.
struct ClutterSegment {
  Index row;
  Range delays;  ///< Of that row. They may go on into later rows.
  Range rows;    ///< All that may hold some of the samples.
};

/// The sums are taken by FFT, over segments. A few teams share all segments, and each has buffers
/// of its own.
struct ClutterSegments {
  /// Two buffers hold sums, and the transforms pass through the others.
  static constexpr Index kBuffers = 5;
  static constexpr Index kTransformBuffers = 3;
  /// Rows that lay a power of two apart would share the sets of a CPU's cache.
  static constexpr Index kPadding = 8;

  ClutterModel model;
  DoubleFft fft;
  View<double, 4> scratch;  ///< (teams, kBuffers), each a Planar of the transform's length.
  Range span;               ///< From the block's first delay to its last.
  Index shared_limit;       ///< The memory on the chip that a GPU can give to a team.
  Index shared_bytes = bytes_of_transforms() <= shared_limit ? bytes_of_transforms() : 0;

  [[nodiscard]] Index bytes_of_transforms() const {
    return kTransformBuffers * 2 * scratch.shape[3] * Index{sizeof(double)};
  }
  template <class Team>
  GPUPROC_HOST_DEVICE View<double, 3> transform_buffers(Index own, const Team& team) const {
    View<double, 3> buffers = scratch[own].part({0, kTransformBuffers});
    if (shared_bytes > 0) buffers.data = team.shared_memory();
    return buffers;
  }

  [[nodiscard]] Extent cells() const { return {scratch.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return 64 * fft.length(); }

  [[nodiscard]] GPUPROC_HOST_DEVICE Index hop() const {
    return fft.length() - model.delays.size() + 1;
  }
  /// Where rows of this length cover most of a stream, the segments run on through a period.
  [[nodiscard]] GPUPROC_HOST_DEVICE static bool joins_rows(const PulsePlaces& places,
                                                           Index length) {
    return places.is_stream && places.listed == nullptr && 2 * length > places.spacing;
  }
  /// A row has room for this many segments to begin in it.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index per_row() const {
    const PulsePlaces& places = model.block.places;
    const Index until_next = joins_rows(places, span.size()) ? places.spacing + 1 : 0;
    return divide_up(std::max(span.size(), until_next), hop());
  }

  /// Its delays are empty if the row has fewer segments than it has room for.
  [[nodiscard]] GPUPROC_HOST_DEVICE ClutterSegment segment(Index number) const {
    const Index row = number / per_row();
    if (!joins_rows(model.block.places, span.size()))
      return {row, piece(span, hop(), number % per_row()), {row, row + 1}};
    const Range rows = model.rows_of(model.period_of(row));
    const Index since_first = model.lag(rows.begin, row);
    const Index after = (divide_up(since_first, hop()) + number % per_row()) * hop() - since_first;
    if (row + 1 < rows.end && after >= model.lag(row, row + 1)) return {row, {}, {}};
    const Index spacing = model.block.places.spacing;
    return {row, piece({span.begin + after, span.end + model.lag(row, rows.end - 1)}, hop(), 0),
            intersect(rows, {row - span.size() / spacing, row + 2 + hop() / spacing})};
  }

  /// Writes what a segment's samples may hold: sent(t - d) is at place_of(d) + t, where t counts
  /// from its first sample. False if nothing was sent then.
  template <class Team>
  GPUPROC_HOST_DEVICE bool write_sent(const ClutterSegment& segment, Planar out,
                                      const Team& team) const {
    const Range heard{segment.delays.begin - model.delays.end + 1,
                      segment.delays.end - model.delays.begin};
    bool any = false;
    model.for_each_sent(segment.row, heard, team, [&](const ClutterModel::Sent& sent) {
      if (!any) clear(out, team);
      any = true;
      team.sync();
      team.each(shifted(intersect(heard, sent.delays), -heard.begin),
                [=](Index i) { out.set(i, out[i] + sent[heard.begin + i]); });
    });
    team.sync();
    return any;
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index place_of(Index delay) const {
    return model.delays.end - 1 - delay;
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void clear(Planar values, const Team& team) const {
    team.sync();
    team.each({0, fft.length()}, [=](Index i) { values.set(i, {}); });
  }
};

/// Leaves in the block only the samples that are fitted, which are a valid pulse's own.
struct KeepFittedKernel {
  BlockSamples block;
  const double* energies;

  [[nodiscard]] Extent cells() const { return block.by_tile(); }
  [[nodiscard]] Index cell_work() const { return block.tile_work(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index tile_number, const Team& team) const {
    const Tile tile = block.tiles[tile_number];
    const Index pulse = block.first_pulse + row;
    const Index end = energies[row] > 0
                          ? block.places.own_samples(pulse).end - block.places.origin(pulse)
                          : tile.delay;
    const auto samples = block.by_delay(row, tile);
    team.each(intersect(tile.delays(), {end, kHuge}), [&](Index delay) {
      put(samples[delay], {kMissing, kMissing});
    });
  }
};

/// What the codes are correlated with: the echo, for the right side of the normal equations, and
/// what was sent as it arrives at the nearest delay, for their first column.
enum FittedSignal { kReceived, kNearest, kFittedSignals };

/// What a block adds to those two, in equal *slices* of each of its periods' segments.
struct ClutterTerms {
  View<Complex128, 4> values;  ///< (periods, slices, kFittedSignals, delays)
  Index first_period;
};

struct CorrelateClutterKernel : ClutterSegments {
  ClutterTerms terms;

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index own, Index /*column*/, const Team& team) const {
    const Index slices = terms.values.shape[1];
    for (Index i = own; i < terms.values.shape[0] * slices; i += scratch.shape[0]) {
      const Range rows = model.rows_of(terms.first_period + i / slices);
      const Range all{rows.begin * per_row(), rows.end * per_row()};
      correlate(share(all, slices, i % slices), own, terms.values[i / slices][i % slices], team);
    }
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void correlate(Range segments, Index own, View<Complex128, 2> out,
                                     const Team& team) const {
    const View<double, 3> buffers = transform_buffers(own, team);
    Planar sums[kFittedSignals]{{scratch[own][kTransformBuffers]},
                                {scratch[own][kTransformBuffers + 1]}};
    Planar spare{buffers[0]};
    for (const Planar sum : sums) clear(sum, team);
    for (Index i = segments.begin; i < segments.end; ++i) {
      add_segment(segment(i), buffers, sums, team);
    }
    const double scale = 1 / static_cast<double>(fft.length());
    for (int signal = 0; signal < kFittedSignals; ++signal) {
      fft.backward(sums[signal], spare, team);
      team.each({0, model.delays.size()}, [&](Index i) {
        out[signal][i] = conj(sums[signal][place_of(model.delays.begin + i)]) * scale;
      });
    }
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void add_segment(const ClutterSegment& segment, View<double, 3> buffers,
                                       const Planar (&sums)[kFittedSignals],
                                       const Team& team) const {
    Planar sent{buffers[0]};
    Planar values{buffers[1]};
    Planar spare{buffers[2]};
    if (segment.delays.empty() || !write_sent(segment, sent, team)) return;
    write_fitted(segment, values, team,
                 [=, nearest = place_of(model.delays.begin)](Index i, Complex64 sample) {
                   const Complex128 z = sent[nearest + i];
                   const bool is_fitted = is_finite(sample);
                   return Complex128{is_fitted ? z.re : 0, is_fitted ? z.im : 0};
                 });
    fft.forward(sent, spare, team);
    const auto add_to = [&](Planar sum) {
      fft.forward(values, spare, team);
      team.each({0, fft.length()},
                [=](Index k) { sum.set(k, sum[k] + sent[k] * conj(values[k])); });
      team.sync();
    };
    add_to(sums[kNearest]);
    write_fitted(segment, values, team,
                 [](Index, Complex64 sample) { return widened(finite_or_zero(sample)); });
    add_to(sums[kReceived]);
  }

  /// Writes value(place, sample) for a segment's samples, and zero elsewhere. Where two rows hold a
  /// sample, it is the later one's own.
  template <class Team, class Value>
  GPUPROC_HOST_DEVICE void write_fitted(const ClutterSegment& segment, Planar out, const Team& team,
                                        const Value& value) const {
    Index written = 0;
    const auto clear_until = [&](Index end) {
      team.each({written, end}, [=](Index i) { out.set(i, {}); });
    };
    for (Index row = segment.rows.begin; row < segment.rows.end; ++row) {
      const Index first = span.begin + model.lag(segment.row, row) - segment.delays.begin;
      const Index length =
          row + 1 < segment.rows.end ? std::min(span.size(), model.lag(row, row + 1)) : span.size();
      const Range places = intersect({first, first + length}, {0, segment.delays.size()});
      if (places.empty()) continue;
      clear_until(places.begin);
      const Complex64* samples = model.block.values[row];
      team.each(places, [=](Index i) { out.set(i, value(i, get(samples[i - first]))); });
      written = places.end;
    }
    clear_until(fft.length());
  }
};

/// Subtracts each period's fit from its samples.
struct SubtractClutterKernel : ClutterSegments {
  View<const Complex128, 2> amplitudes;  ///< (periods, delays)

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index own, Index /*column*/, const Team& team) const {
    const View<double, 3> buffers = transform_buffers(own, team);
    Planar fit{buffers[0]};
    Planar sent{buffers[1]};
    Planar spare{buffers[2]};
    const Range segments =
        share({0, model.block.values.shape[0] * per_row()}, scratch.shape[0], own);
    Index transformed = -1;  // The period whose spectrum `fit` holds.
    for (Index i = segments.begin; i < segments.end; ++i) {
      const ClutterSegment next = segment(i);
      if (!holds_samples(next) || !write_sent(next, sent, team)) continue;
      const Index period = model.period_of(next.row);
      if (period != transformed) transform_fit(amplitudes[transformed = period], fit, spare, team);
      fft.forward(sent, spare, team);
      team.each({0, fft.length()}, [=](Index k) { sent.set(k, sent[k] * conj(fit[k])); });
      fft.backward(sent, spare, team);
      for (Index row = next.rows.begin; row < next.rows.end; ++row) {
        const Range delays = delays_in(row, next);
        for (const Tile& tile : model.block.tiles.part(tiles_in(delays))) {
          const auto samples = model.block.by_delay(row, tile);
          team.each(intersect(tile.delays(), delays), [=](Index delay) {
            put(samples[delay],
                narrowed(widened(get(samples[delay])) - sent[delay - delays.begin]));
          });
        }
      }
    }
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Range delays_in(Index row,
                                                    const ClutterSegment& segment) const {
    return shifted(segment.delays, model.lag(row, segment.row));
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE bool holds_samples(const ClutterSegment& segment) const {
    for (Index row = segment.rows.begin; row < segment.rows.end; ++row) {
      if (!segment.delays.empty() && !tiles_in(delays_in(row, segment)).empty()) return true;
    }
    return false;
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void transform_fit(View<const Complex128> heights, Planar& fit, Planar& spare,
                                         const Team& team) const {
    const double scale = 1 / static_cast<double>(fft.length());
    clear(fit, team);
    team.sync();
    team.each({0, heights.size()}, [&](Index i) {
      fit.set(place_of(model.delays.begin + i), conj(heights[i]) * scale);
    });
    fft.forward(fit, spare, team);
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Range tiles_in(Range delays) const {
    const View<const Tile> tiles = model.block.tiles;
    Index first = 0;
    for (Index high = tiles.size(); first < high;) {
      const Index middle = (first + high) / 2;
      tiles[middle].delays().end <= delays.begin ? first = middle + 1 : high = middle;
    }
    Index end = first;
    while (end < tiles.size() && tiles[end].delay < delays.end) ++end;
    return {first, end};
  }
};

}  // namespace gpuproc
