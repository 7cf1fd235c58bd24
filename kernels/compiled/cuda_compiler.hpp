#pragma once

#include <string>

#include "kernels/compiled/device/plan.hpp"

namespace gpuproc::compiled {

/// The machine code of a plan's kernels for a GPU such as sm_90, from the user's cache or else from
/// NVRTC. Throws DeviceError if NVRTC is needed and is missing, or does not know the GPU.
[[nodiscard]] std::string machine_code(const Plan& plan, int architecture);

}  // namespace gpuproc::compiled
