#pragma once

#include "kernels/fused/terms.hpp"

namespace gpuproc::compiled {

GPUPROC_FUSED constexpr int parts(int count, int size) { return (count + size - 1) / size; }

/// Where a row's code has the value for each sample. A thread of the first pass takes `loaded`
/// values, `span` samples apart. If they are paired, one aligned load brings it two of them.
struct CodeLayout {
  bool paired;
  int samples;
  int span;
  int columns;  ///< As in Plan.

  [[nodiscard]] GPUPROC_FUSED constexpr int loaded() const { return parts(samples, span); }
  [[nodiscard]] GPUPROC_FUSED constexpr int pairs() const { return parts(loaded(), 2); }
  /// The distance from one of a thread's pairs to its next, in whole cache lines.
  [[nodiscard]] GPUPROC_FUSED constexpr int pair_stride() const { return parts(span, 8) * 8; }
  [[nodiscard]] GPUPROC_FUSED constexpr int size() const {
    return paired ? 2 * pairs() * pair_stride() : samples;
  }

  /// Which of a thread's values is in one half of a pair, or loaded() for none. They follow each
  /// other column by column, as they are needed.
  [[nodiscard]] GPUPROC_FUSED constexpr int value_in(int pair, int half) const {
    int before = 2 * pair + half;
    for (int column = 0; column < columns; ++column) {
      const int height = parts(loaded() - column, columns);
      if (before < height) return column + before * columns;
      before -= height;
    }
    return loaded();
  }

  /// `samples` or more for none.
  [[nodiscard]] GPUPROC_FUSED constexpr int sample_at(int place) const {
    if (!paired) return place;
    return value_in(place / 2 / pair_stride(), place % 2) * span + place / 2 % pair_stride();
  }
};

}  // namespace gpuproc::compiled
