#pragma once

#include "kernels/compiled/device/plan.hpp"

/// A model of the kernels' time, in picoseconds a bin on an H100. Only its order matters.
namespace gpuproc::compiled {

/// Of a plan that has only its radices.
[[nodiscard]] double rough_cost(const Plan& plan);

/// Of a plan that also has its blocks, and perhaps its layout.
[[nodiscard]] double cost(const Plan& plan);

/// By each thread, so that it spills few or none.
[[nodiscard]] double registers_needed(const Plan& plan);
[[nodiscard]] int registers_available(const Plan& plan);

}  // namespace gpuproc::compiled
