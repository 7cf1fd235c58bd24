#pragma once

#include "kernels/cleaning/clutter.hpp"
#include "kernels/cleaning/double_fft.hpp"

namespace gpuproc {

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

}  // namespace gpuproc
