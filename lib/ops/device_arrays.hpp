#pragma once

#include "device/device.hpp"
#include "io/memory/array_set.hpp"

namespace gpuproc {

/// Gives the arrays of a job their access to `device`. The result refers to `device`, but the
/// memory that it allocates does not.
[[nodiscard]] std::shared_ptr<const ArrayDevice> arrays_on(Device& device);

}  // namespace gpuproc
