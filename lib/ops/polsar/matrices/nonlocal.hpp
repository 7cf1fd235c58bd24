#pragma once

#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

/// `averaging.nonlocal`. Without a limit, it gets the settings that suit the number of looks.
/// Throws UsageError if the matrices are C4, or lack the looks for full rank.
[[nodiscard]] NonLocal completed_nonlocal(const Scene& scene, const Averaging& averaging);

}  // namespace gpuproc::polsar
