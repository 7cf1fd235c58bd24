#pragma once

#include <limits>

#include "core/view.hpp"
#include "kernels/common/team.hpp"
#include "kernels/reader/pulse_places.hpp"

namespace gpuproc {

constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

/// It has no branch, so that loops over it vectorise.
[[nodiscard]] GPUPROC_HOST_DEVICE bool is_finite(Complex64 z) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  return (static_cast<int>(::fabsf(z.re) <= kLargest) &
          static_cast<int>(::fabsf(z.im) <= kLargest)) != 0;
}

[[nodiscard]] GPUPROC_HOST_DEVICE bool is_zero(Complex64 z) {
  return (static_cast<int>(z.re == 0) & static_cast<int>(z.im == 0)) != 0;
}

[[nodiscard]] GPUPROC_HOST_DEVICE Complex64 kept_if(bool keep, Complex64 z, float otherwise = 0) {
  return {keep ? z.re : otherwise, keep ? z.im : otherwise};
}

[[nodiscard]] GPUPROC_HOST_DEVICE Complex64 finite_or_zero(Complex64 z) {
  return kept_if(is_finite(z), z);
}

/// GCC vectorises a loop only if it loads and stores complex values part by part.
[[nodiscard]] GPUPROC_HOST_DEVICE Complex64 get(const Complex64& from) {
  return {from.re, from.im};
}
GPUPROC_HOST_DEVICE void put(Complex64& to, Complex64 value) {
  to.re = value.re;
  to.im = value.im;
}

/// Consecutive delays of a block, few enough for one team.
struct Tile {
  static constexpr Index kLongest = 2048;

  Index delay;   ///< The delay of the tile's first sample.
  Index column;  ///< The column of that sample in the block.
  int count;
  bool in_gates;  ///< If set, the tile's samples decide whether a pulse was received.
  // The stored stretch that holds the tile: see StoredSamples.
  Index span_column;
  Index span_length;
  Index span_delay;

  [[nodiscard]] GPUPROC_HOST_DEVICE Range delays() const { return {delay, delay + count}; }
};

/// One channel of a block of pulses, as kernels take it. Every pulse has the same delays, in
/// ascending order. Until the block is finished, a sample that is not received data is NaN.
struct BlockSamples {
  View<Complex64, 2> values;  ///< (pulse, column)
  View<const Tile> tiles;
  Index first_pulse = 0;
  PulsePlaces places;

  [[nodiscard]] Extent by_tile() const { return {values.shape[0], tiles.size()}; }
  [[nodiscard]] Index tile_work() const { return divide_up(values.shape[1], tiles.size()); }

  /// A tile's samples in one row, to be indexed by delay.
  struct ByDelay {
    Complex64* first;
    Index first_delay;
    [[nodiscard]] GPUPROC_HOST_DEVICE Complex64& operator[](Index delay) const {
      return first[delay - first_delay];
    }
  };
  [[nodiscard]] GPUPROC_HOST_DEVICE ByDelay by_delay(Index row, const Tile& tile) const {
    return {values[row].data + tile.column, tile.delay};
  }
};

/// The codes of a block's pulses, and of the other pulses whose echoes may reach them. A code that
/// is not known, as in a gap of the recording, is NaN.
struct BlockCodes {
  View<Complex64, 2> values;  ///< A row for each sender, or one row that they all share.
  Range senders;

  [[nodiscard]] GPUPROC_HOST_DEVICE Index length() const { return values.shape[1]; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index row_of(Index pulse) const {
    return values.shape[0] == 1 ? 0 : pulse - senders.begin;
  }

  /// Calls visit(sender, its code, the delay of that code's first sample) for the codes that were
  /// sent at any of the `delays` of `pulse`.
  template <class Visit>
  GPUPROC_HOST_DEVICE void for_each_at(const PulsePlaces& places, Index pulse, Range delays,
                                       const Visit& visit) const {
    const Range some = intersect(senders, places.reaching(pulse, delays, {0, length()}));
    for (Index sender = some.begin; sender < some.end; ++sender) {
      visit(sender, values[row_of(sender)].data, places.start(sender) - places.start(pulse));
    }
  }
};

}  // namespace gpuproc
