#pragma once

#include "ops/check.hpp"

namespace gpuproc {

/// Awkward sizes with and without the fused kernels, and each length that those can take.
[[nodiscard]] Checks spectrum_checks();
[[nodiscard]] Checks search_checks();

}  // namespace gpuproc
