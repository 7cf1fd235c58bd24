#pragma once

#include "ops/polsar/matrices/averaging.hpp"
#include "ops/polsar/survey/speckle.hpp"

namespace gpuproc::polsar {

/// `averaging.nonlocal`. Without a limit, it gets the settings that suit the equivalent looks and
/// the correlation of the `speckle`.
[[nodiscard]] NonLocal completed_nonlocal(const Averaging& averaging, const Speckle& speckle);

}  // namespace gpuproc::polsar
