#pragma once

#include <atomic>

#include "device/device.hpp"

namespace gpuproc {

/// Another device, whose buffers start as NaN and lie between guard bytes. A kernel that skips an
/// element then shows in its result, and one that writes too far shows here.
class GuardedDevice final : public Device {
 public:
  explicit GuardedDevice(Device& inner) : Device(inner.pool()), inner_(inner) {}

  [[nodiscard]] std::string name() const override { return inner_.name(); }
  [[nodiscard]] Backend backend() const override { return inner_.backend(); }
  [[nodiscard]] bool shares_host_memory() const override { return inner_.shares_host_memory(); }
  [[nodiscard]] Index usable_memory() const override { return inner_.usable_memory(); }
  [[nodiscard]] Index shared_memory_per_block() const override {
    return inner_.shared_memory_per_block();
  }
  [[nodiscard]] int processors() const override { return inner_.processors(); }
  void make_current() const override { inner_.make_current(); }

  Buffer allocate(Index bytes) override;
  Buffer allocate_staging(Index bytes) override { return inner_.allocate_staging(bytes); }
  std::unique_ptr<Stream> make_stream() override { return inner_.make_stream(); }

  /// False if a buffer that has been freed was overrun.
  [[nodiscard]] bool guards_intact() const { return intact_; }

 private:
  void inspect(const std::byte* data, Index bytes) noexcept;

  Device& inner_;
  std::atomic<bool> intact_{true};
};

}  // namespace gpuproc
