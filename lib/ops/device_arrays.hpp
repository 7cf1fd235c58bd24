#pragma once

#include "device/device.hpp"
#include "io/memory/array_set.hpp"

namespace gpuproc {

/// For the arrays of a job that runs on `device`. It refers to that, but what it allocates does
/// not.
[[nodiscard]] std::shared_ptr<const ArrayDevice> arrays_on(Device& device);

}  // namespace gpuproc
