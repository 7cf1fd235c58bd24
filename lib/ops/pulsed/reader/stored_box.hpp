#pragma once

#include <span>

#include "core/stretches.hpp"
#include "core/thread_pool.hpp"
#include "kernels/reader/convert.hpp"
#include "ops/pulsed/inputs/pulse_array.hpp"

namespace gpuproc {

/// Some delays of consecutive pulses, in the type and the order in which their array is stored. It
/// lays them out as StoredSamples describes, and is the only code that reads a pulsed input's bulk.
class StoredBox {
 public:
  /// A read costs as much as copying a few hundred samples, so a gap of up to this many is read
  /// with the samples around it.
  static constexpr Index kWidestGap = 256;

  /// The bytes that a box takes for each sample of one channel, and of all the channels of `array`.
  [[nodiscard]] static Index element_bytes(const PulseArray& array);
  [[nodiscard]] static Index sample_bytes(const PulseArray& array) {
    return element_bytes(array) * array.channels().size();
  }
  /// An upper bound on the elements that one pulse and channel take for these delays.
  [[nodiscard]] static Index width_for(const PulsePlaces& places, const Stretches& delays);

  /// Whether the kernels of `device` can read `array` where it is.
  [[nodiscard]] static bool is_in_place(const PulseArray& array, const Device& device);

  /// It refers to `array` and `places`. Whatever lies outside the array is left out.
  StoredBox(const PulseArray& array, const PulsePlaces& places, Range pulses,
            const Stretches& delays);

  [[nodiscard]] Range channels() const { return array_.channels(); }
  [[nodiscard]] Index elements() const { return elements_; }
  [[nodiscard]] Index element_bytes() const { return element_bytes(array_); }
  [[nodiscard]] Index bytes() const { return elements_ * element_bytes(); }
  [[nodiscard]] bool covers(Range pulses, const Stretches& delays) const;

  /// Takes the place of reading, for an array of which is_in_place() holds. Returns the `values`
  /// for at().
  [[nodiscard]] const std::byte* leave_in_place();
  /// Reads some of its elements into `out`, which is where the first of them goes.
  void read(Range elements, std::byte* out, ThreadPool& pool) const;

  /// The pieces that hold any of `pulses`.
  [[nodiscard]] std::span<const StoredPiece> pieces_of(Range pulses) const;
  /// Fills in where a tile of covered delays is stored.
  void locate(Tile& tile) const;
  /// Describes the box for a device that holds its elements at `values`.
  [[nodiscard]] StoredSamples at(const std::byte* values, View<const StoredPiece> pieces) const;

 private:
  void cut_into_pieces();
  /// A rectangle's rows, channels and samples in the order in which they are stored.
  [[nodiscard]] Shape nested(const Shape& plain) const {
    return {plain[nesting_[0]], plain[nesting_[1]], plain[nesting_[2]]};
  }
  void read_rectangle(const StoredPiece& piece, Index span, Range elements, std::byte* out) const;

  const PulseArray& array_;
  const PulsePlaces& places_;
  bool as_stored_;  // If not, the source converts to complex64.
  std::array<int, 3> nesting_;
  Range pulses_;
  Stretches spans_;
  std::vector<Index> columns_;  // The samples before each span, and those of all.
  std::vector<StoredPiece> pieces_;
  Index elements_ = 0;
  std::optional<StoredSamples::InPlace> in_place_;
};

}  // namespace gpuproc
