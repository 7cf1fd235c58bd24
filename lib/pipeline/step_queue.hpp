#pragma once

#include <span>

#include "core/packing.hpp"
#include "pipeline/computation.hpp"

namespace gpuproc {

/// A step's memory and stream, for Step::prepare. Small arrays pass between the host and the device
/// through fields of the input buffer, which lie after what the step has read.
class StepQueue {
 public:
  StepQueue(const StepMemory& memory, Stream& stream) : memory_(memory), stream_(stream) {}

  [[nodiscard]] const StepMemory& memory() const { return memory_; }
  [[nodiscard]] Stream& stream() const { return stream_; }
  [[nodiscard]] bool shares_host_memory() const { return memory_.staging == memory_.input; }

  /// Returns once all queued work is done.
  void wait() {
    stream_.record()->wait();
    in_flight_.clear();
  }

  /// Calls write(view) with the host's side of `field`, and returns the device's side.
  template <class T, int Rank, class Write>
  View<T, Rank> upload(Field<T, Rank> field, const Write& write) {
    if (std::ranges::count(in_flight_, field.offset) > 0) wait();
    write(field.in(memory_.staging));
    const View<T, Rank> arrived = field.in(memory_.input);
    if (shares_host_memory() || field.size() == 0) return arrived;
    stream_.copy(arrived.data, field.in(memory_.staging).data, arrived.bytes());
    in_flight_.push_back(field.offset);
    return arrived;
  }

  template <class T, int Rank>
  View<T> upload_all(Field<T, Rank> room, std::type_identity_t<std::span<const T>> values) {
    return upload(room.shaped(length_of(values)),
                  [values](View<T> host) { std::ranges::copy(values, host.begin()); });
  }

  /// Waits for the kernels that write `field`, and returns its host's side.
  template <class T, int Rank>
  View<T, Rank> download(Field<T, Rank> field) {
    const View<T, Rank> arrived = field.in(memory_.staging);
    if (!shares_host_memory()) stream_.copy(arrived.data, field.in(memory_.input), arrived.bytes());
    wait();
    return arrived;
  }

  template <class T, int Rank>
  void clear(View<T, Rank> values) const {
    stream_.fill(values.data, std::byte{0}, values.bytes());
  }

 private:
  const StepMemory& memory_;
  Stream& stream_;
  std::vector<Index> in_flight_;  // The offsets of the fields that a queued copy may still read.
};

}  // namespace gpuproc
