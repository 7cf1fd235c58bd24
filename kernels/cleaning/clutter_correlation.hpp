#pragma once

#include "kernels/cleaning/clutter_segments.hpp"

/// The sums over the samples that the clutter's fit needs.
namespace gpuproc {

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

}  // namespace gpuproc
