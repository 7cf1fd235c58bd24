#pragma once

#include "ops/pulsed/reader/reading.hpp"
#include "ops/pulsed/reader/stored_box.hpp"
#include "pipeline/step_queue.hpp"

namespace gpuproc {

/// Brings a train's arrays to the device as they are stored. Most come with a step, whose boxes the
/// pipeline reads ahead and uploads. What a step turns out to need beyond those is read when it is
/// asked for, and is held on the device until something else takes its place. An array
/// that is on the device already takes no room, and is never read.
class PulseStore {
 public:
  /// The arrays of a train. If the echo holds the codes, they are in its box too.
  enum Array { kEcho, kTx, kMask, kArrays };

  struct Sizes {
    Index fetched_pulses;  ///< The pulses that are read ahead with a step.
    Index held_pulses;
    Index width;  ///< The elements of one pulse in an echo's box.
  };

  /// A box, and where its elements are in the step's input or in the resident memory.
  struct Placed {
    std::shared_ptr<const StoredBox> box;
    Field<std::byte> bytes;
  };

  /// The boxes that come with one step.
  struct Fetched {
    std::array<Placed, kArrays> boxes;
    Index input_bytes = 0;  ///< The bytes to upload: all of the input buffer up to the boxes' end.
  };

  /// It refers to `reading` and `device`.
  PulseStore(const Reading& reading, Sizes sizes, const Device& device, Packing& input,
             Packing& resident);

  /// Reads `delays` of `pulses`, with their codes, into the host's side of an input buffer. It may
  /// run beside the other members, which belong to the thread that prepares steps.
  [[nodiscard]] Fetched fetch(Range pulses, const Stretches& delays, std::byte* input) const;
  /// The result for a step that fetches nothing.
  [[nodiscard]] Fetched nothing() const { return {.input_bytes = fetched_room_.offset}; }

  /// Begins a step. Its boxes stay on the device while it is prepared.
  void begin(const Fetched& fetched) { fetched_ = fetched; }
  /// Makes sure that the device has `delays` of `pulses` and their codes, if there is room for
  /// them.
  void hold(Range pulses, const Stretches& delays, StepQueue& queue);

  struct Found {
    const StoredBox& box;
    const std::byte* values;  ///< The box's elements on the device.
  };
  /// A box that covers `delays` of `pulses`, which is read now if the device has none.
  [[nodiscard]] Found find(Array array, Range pulses, const Stretches& delays, StepQueue& queue);

  /// The elements that find() can read of the echo.
  [[nodiscard]] Index held_elements() const { return elements_for(kEcho, sizes_.held_pulses); }

 private:
  [[nodiscard]] const PulseArray* array_of(Array array) const;
  /// Whether there is such an array, and the device lacks it.
  [[nodiscard]] bool is_brought(Array array) const {
    return array_of(array) != nullptr && !in_place_[array];
  }
  [[nodiscard]] Index elements_for(Array array, Index pulses) const;
  [[nodiscard]] Index bytes_for(Array array, Index pulses) const;
  [[nodiscard]] std::shared_ptr<StoredBox> box_of(Array array, Range pulses,
                                                  const Stretches& delays) const;
  /// The pulses and delays of one array that go with `delays` of `pulses` in the echo.
  [[nodiscard]] std::pair<Range, Stretches> needed_of(Array array, Range pulses,
                                                      const Stretches& delays) const;
  [[nodiscard]] std::optional<Found> on_device(Array array, Range pulses, const Stretches& delays,
                                               const StepMemory& memory) const;
  void load(Array array, const std::shared_ptr<const StoredBox>& box, StepQueue& queue);

  const Reading& reading_;
  Sizes sizes_;
  ThreadPool& pool_;
  std::array<bool, kArrays> in_place_{};
  Field<std::byte> fetched_room_;
  Fetched fetched_;
  std::array<Placed, kArrays> held_;
};

}  // namespace gpuproc
