#pragma once

#include "ops/polsar/inputs/scene_finder.hpp"

namespace gpuproc::polsar {

/// The scene whose images are known by their names, by their files' names, or by --planes: a
/// matrix's elements, GCOV's terms, intensities, or complex channels. Nothing if no name tells.
[[nodiscard]] std::optional<Scene> scene_of_named_planes(Input& input, const SceneChoice& choice);

}  // namespace gpuproc::polsar
