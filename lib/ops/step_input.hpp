#pragma once

#include "pipeline/computation.hpp"

namespace gpuproc {

/// Queues what makes `box` a dense array of the floating `type` at `to`, on the box's own device.
void gather(const DeviceBox& box, ElementType type, std::byte* to, Stream& stream);

/// How many times as large a step should be for reading `source`. Small steps overlap their
/// uploads and stay in the host's caches, which does nothing for an array on the device.
[[nodiscard]] Index step_factor(const Source& source, const Device& device);

/// Fills a step's input buffer. Most arrays are read on the host and uploaded; one that is on the
/// step's device stays there.
class StepInput {
 public:
  /// `staging` is the host's side of the buffer. Without a `device`, all is read into that.
  StepInput(std::byte* staging, const Device* device) : staging_(staging), device_(device) {}

  /// `offset` is the place in the buffer.
  void read(const Source& source, const Box& box, ElementType type, Index offset);
  void read_flat(const Source& source, Range flat, ElementType type, Index offset);

  /// The value for Step::input_bytes.
  [[nodiscard]] Index uploaded_bytes() const { return uploaded_bytes_; }
  /// Queues the rest of the reading. A step calls it before its kernels.
  void complete(const StepMemory& memory, Stream& stream) const;

 private:
  struct Pending {
    DeviceBox box;
    ElementType type;
    Index offset;
  };

  std::byte* staging_;
  const Device* device_;
  Index uploaded_bytes_ = 0;
  std::vector<Pending> pending_;
};

}  // namespace gpuproc
