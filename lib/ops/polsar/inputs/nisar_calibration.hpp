#pragma once

#include "io/nisar/swaths.hpp"
#include "ops/polsar/inputs/scene_finder.hpp"

namespace gpuproc::polsar {

/// What takes the product's powers to the backscatter `wanted`: beta0, sigma0 or gamma0. Empty if
/// they are that already. Throws UsageError or InputError if the product cannot give it.
[[nodiscard]] PowerFactors nisar_calibration(Input& input, const NisarSwath& swath,
                                             const std::string& wanted, Extent shape);

}  // namespace gpuproc::polsar
