#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/device.hpp"

namespace gpuproc {

struct DeviceChoice {
  std::optional<Backend> backend;  ///< Unset: a usable GPU, else the CPU.
  std::optional<int> gpu;          ///< Unset: the first usable one.
};

/// "auto", "cpu", "cuda" or "cuda:N". Throws UsageError.
[[nodiscard]] DeviceChoice parse_device_choice(std::string_view text);

struct OpenedDevice {
  std::unique_ptr<Device> device;
  std::string reason;  ///< Why this one.
};

/// Throws DeviceError if CUDA was asked for and is not to be had. "cpu" never touches CUDA.
[[nodiscard]] OpenedDevice open_device(const DeviceChoice& choice, ThreadPool& pool);

}  // namespace gpuproc
