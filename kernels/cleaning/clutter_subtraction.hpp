#pragma once

#include "kernels/cleaning/clutter_segments.hpp"

namespace gpuproc {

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
