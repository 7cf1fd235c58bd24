#pragma once

#include "apps/gpuproc/polsar/scene_finder.hpp"

namespace gpuproc::polsar {

/// The channel of that name, which a flag may have named; null if there is none.
using FindChannel = std::function<SourcePtr(const std::string& name)>;

/// The channels that `choice` needs, in the order of Scene::channels; none if there are none.
/// `place` names the input in errors.
[[nodiscard]] std::vector<Channel> choose_channels(const FindChannel& find,
                                                   const SceneChoice& choice,
                                                   const std::string& place);

}  // namespace gpuproc::polsar
