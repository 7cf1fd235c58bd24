#pragma once

#include "io/nisar/swaths.hpp"
#include "ops/polsar/inputs/scene_finder.hpp"

namespace gpuproc::polsar {

/// The scene in the one of a NISAR product's `swaths` that `choice` asks for.
[[nodiscard]] Scene nisar_scene(Input& input, const std::vector<NisarSwath>& swaths,
                                const SceneChoice& choice);

}  // namespace gpuproc::polsar
