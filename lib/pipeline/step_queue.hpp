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

  /// Calls write(view) with the host's side of `room`. That returns how many elements it wrote, and
  /// this returns their view on the device.
  template <class T, class Write>
  View<T> upload_some(Field<T> room, const Write& write) {
    if (std::ranges::count(in_flight_, room.offset) > 0) wait();
    const Field<T> written = room.shaped(write(room.in(memory_.staging)));
    const View<T> arrived = written.in(memory_.input);
    if (shares_host_memory() || written.size() == 0) return arrived;
    stream_.copy(arrived, written.in(memory_.staging), arrived.bytes());
    in_flight_.push_back(room.offset);
    return arrived;
  }

  /// As upload_some(), for a `write` that fills all of `field`.
  template <class T, class Write>
  View<T> upload(Field<T> field, const Write& write) {
    return upload_some(field, [&write](View<T> host) {
      write(host);
      return host.size();
    });
  }

  template <class T, int Rank>
  View<T> upload_all(Field<T, Rank> room, std::type_identity_t<std::span<const T>> values) {
    return upload(room.shaped(length_of(values)),
                  [values](View<T> host) { std::ranges::copy(values, host.begin()); });
  }

  /// The host's side of `field` has its values after the next wait().
  template <class T, int Rank>
  void start_download(Field<T, Rank> field) const {
    const View<T, Rank> host = field.in(memory_.staging);
    if (!shares_host_memory()) stream_.copy(host, field.in(memory_.input), host.bytes());
  }

  /// Waits for the kernels that write `field`, and returns its host's side.
  template <class T, int Rank>
  View<T, Rank> download(Field<T, Rank> field) {
    start_download(field);
    wait();
    return field.in(memory_.staging);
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
