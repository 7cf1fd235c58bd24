#pragma once

#include "device/device.hpp"

namespace gpuproc {

/// Runs the CPU kernels on `pool`, at once, in the caller's thread.
[[nodiscard]] std::unique_ptr<Device> make_cpu_device(ThreadPool& pool);

}  // namespace gpuproc
