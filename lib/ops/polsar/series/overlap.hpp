#pragma once

#include <span>
#include <string>

#include "ops/polsar/inputs/scene.hpp"

namespace gpuproc::polsar {

/// Crops scenes whose pixels coincide to the ground that they all cover. If one has no georeference
/// or other pixels, all stay as they are. Throws InputError if they share no ground.
void crop_to_overlap(std::span<Scene> scenes, std::span<const std::string> names);

}  // namespace gpuproc::polsar
