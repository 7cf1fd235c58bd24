#pragma once

#include "ops/polsar/inputs/scene_finder.hpp"

namespace gpuproc::polsar {

/// The channel of that name, which a flag may have named; its source is null if there is none.
using FindChannel = std::function<Polarisation(const std::string& name)>;

/// The channels that `choice` needs, in the order of Scene::channels; none if there are none.
/// `place` names the input in errors.
[[nodiscard]] std::vector<Polarisation> choose_channels(const FindChannel& find,
                                                        const SceneChoice& choice,
                                                        const std::string& place);

}  // namespace gpuproc::polsar
