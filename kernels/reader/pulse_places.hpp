#pragma once

#include <cmath>

#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// Where pulses lie in a recording. A *position* counts the recording's samples, row after row, so
/// that a row of a matrix and a pulse of a stream are found alike. A row stands alone, whereas in a
/// stream one pulse's echo may arrive after the next has been sent.
struct PulsePlaces {
  /// All the recording's pulses, also those that the job has not chosen, in the job's numbering.
  /// A device that has only a part of `listed` is given only those pulses.
  Range scheduled;
  const Index* listed = nullptr;  ///< The start of each scheduled pulse; null if they are periodic.
  Index first = 0;                ///< The start of the first periodic pulse.
  Index spacing = kHuge;          ///< The least from one start to the next; a row's length.
  double fraction = 0;            ///< The period is `spacing` and this much of a sample.
  double rounding = 0.5;          ///< Is added to a fractional start before it is rounded down.
  bool is_stream = false;
  Index samples = 0;    ///< The samples in the whole recording.
  Index tx_offset = 0;  ///< The distance from a pulse's start to the first sample of its code.
  Index reach = 0;      ///< The distance from a pulse's start to the end of its farthest gate.

  /// The position from which a pulse's windows count.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index start(Index pulse) const {
    const Index number = pulse - scheduled.begin;
    if (listed != nullptr) return listed[number];
    const Index whole = first + number * spacing;
    if (fraction == 0) return whole;
    // An explicit fused operation rounds alike on both devices.
    return whole + static_cast<Index>(::fma(static_cast<double>(number), fraction, rounding));
  }

  /// The position from which a pulse's delays count.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index origin(Index pulse) const {
    return start(pulse) + tx_offset;
  }

  /// The positions of the pulse's row, or of the whole stream.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range recorded_with(Index pulse) const {
    if (is_stream) return {0, samples};
    return intersect({0, samples}, shifted({0, spacing}, start(pulse)));
  }

  /// The samples from the pulse's start to the next one's, or to the end of its row or of the
  /// stream.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range until_next(Index pulse) const {
    const Index next = pulse + 1 < scheduled.end ? start(pulse + 1) : samples;
    return intersect(recorded_with(pulse), {start(pulse), next});
  }

  /// As until_next(), but without most of a long pause, which may be hours of another experiment.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range own_samples(Index pulse) const {
    return piece(until_next(pulse), std::max(spacing < kHuge / 8 ? 8 * spacing : spacing, reach),
                 0);
  }

  /// The first pulse that starts at or after `position`, or scheduled.end.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index first_from(Index position) const {
    Range candidates = scheduled;
    if (listed == nullptr) {
      const double periods =
          static_cast<double>(position - first) / (static_cast<double>(spacing) + fraction);
      const Index near = scheduled.begin + static_cast<Index>(periods);
      candidates = {std::clamp(near - 1, scheduled.begin, scheduled.end),
                    std::clamp(near + 2, scheduled.begin, scheduled.end)};
    }
    while (!candidates.empty()) {
      const Index middle = candidates.begin + candidates.size() / 2;
      start(middle) < position ? candidates.begin = middle + 1 : candidates.end = middle;
    }
    return candidates.begin;
  }

  /// The pulses whose `window`, which counts from their origin, meets the `delays` of `pulse`.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range reaching(Index pulse, Range delays, Range window) const {
    if (!is_stream) return {pulse, pulse + 1};
    return {first_from(start(pulse) + delays.begin - window.end + 1),
            first_from(start(pulse) + delays.end - window.begin)};
  }
};

}  // namespace gpuproc
