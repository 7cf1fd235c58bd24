#pragma once

#include <future>
#include <optional>

#include "device/choice.hpp"
#include "pipeline/workspace.hpp"

namespace gpuproc {

/// The threads, device and buffers that jobs run on, one job at a time.
class Engine {
 public:
  /// CUDA takes a third of a second to start, so it does so in the background from here on.
  Engine(const DeviceChoice& choice, int threads);

  [[nodiscard]] ThreadPool& pool() { return pool_; }
  /// Waits for the device, and logs which it is. Throws DeviceError.
  [[nodiscard]] Workspace& workspace();

 private:
  ThreadPool pool_;
  std::shared_future<OpenedDevice> opened_;
  std::optional<Workspace> workspace_;
};

}  // namespace gpuproc
