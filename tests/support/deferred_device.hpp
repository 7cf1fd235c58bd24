#pragma once

#include <memory>
#include <optional>

#include "device/device.hpp"

namespace gpuproc {

struct DeferredOptions {
  Index seed = 0;
  Index capacity = kGiB;              ///< Allocations past it fail,
  std::optional<Index> advertised;    ///< whatever the device says is free.
  std::optional<Index> failing_call;  ///< This copy or launch, counted from 0, throws DeviceError.
};

/// A GPU's habits without a GPU: separate memory, the real CPU kernels, and queued work that runs
/// only when an event is waited for, in any order that the events allow, chosen by a seed.
[[nodiscard]] std::unique_ptr<Device> make_deferred_device(ThreadPool& pool,
                                                           DeferredOptions options);

}  // namespace gpuproc
