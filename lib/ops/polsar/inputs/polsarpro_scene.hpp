#pragma once

#include "ops/polsar/inputs/scene_finder.hpp"

namespace gpuproc::polsar {

/// The scattering planes or the matrices in a PolSARpro directory.
[[nodiscard]] Scene polsarpro_scene(Input& input, const SceneChoice& choice);

}  // namespace gpuproc::polsar
