#pragma once

#include <vector>

#include "device/device.hpp"
#include "plan/plan.hpp"

namespace gpuproc {

/// A buffer on the device, and the host's way to it.
struct Slot {
  Buffer device;
  Buffer staging;  ///< Empty where the device shares the host's memory.

  [[nodiscard]] std::byte* host() const { return staging ? staging.get() : device.get(); }
};

/// All the memory and streams of one run at a time. It keeps them for the next run.
class Workspace {
 public:
  explicit Workspace(Device& device) : device_(device) {}

  /// Keeps what it holds if that serves `plan` within `budget`, and allocates anew otherwise.
  /// After OutOfMemory it holds nothing.
  void reserve(const Plan& wanted, Index budget);
  void release();
  /// Waits for all queued work, and ignores its failures.
  void drain() noexcept;

  [[nodiscard]] Index bytes() const { return held_ ? held_->working_bytes() : 0; }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const Slot& input(int slot) const { return inputs_.at(slot); }
  [[nodiscard]] const Slot& output(int slot) const { return outputs_.at(slot); }
  [[nodiscard]] std::byte* resident() const { return resident_.get(); }
  [[nodiscard]] Stream& upload_stream() const { return *streams_.at(0); }
  [[nodiscard]] Stream& compute_stream() const { return *streams_.at(1); }
  [[nodiscard]] Stream& download_stream() const { return *streams_.at(2); }
  [[nodiscard]] Stream& collecting_stream() const { return *streams_.at(3); }

 private:
  [[nodiscard]] std::vector<Slot> allocate_slots(int count, Index bytes) const;

  Device& device_;
  std::optional<Plan> held_;
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
  Buffer resident_;
  std::vector<std::unique_ptr<Stream>> streams_;  // Last, so they drain before the buffers go.
};

}  // namespace gpuproc
