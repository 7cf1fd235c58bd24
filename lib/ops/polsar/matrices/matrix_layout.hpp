#pragma once

#include <string>

#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

/// "5" or "3x7"
[[nodiscard]] std::string in_words(Extent window);

/// The `outputs` on the averaged scene's axes and map, with attributes that say how the matrices
/// were made. `averaging` must be fitted to the scene.
[[nodiscard]] Layout matrix_layout(const Scene& scene, const Averaging& averaging,
                                   const MatrixProducts& outputs);

}  // namespace gpuproc::polsar
