#pragma once

#include <optional>

#include "ops/polsar/inputs/scene_finder.hpp"

namespace gpuproc::polsar {

/// Channels that cannot give cross terms, being alone or real, become a diagonal matrix. Then the
/// real images on the diagonal become powers, and the log says how each was taken.
/// Returns their scale, if there are any and they share one. Throws UsageError if it is unclear,
/// and an error that names the likely scale if the values do not fit theirs.
std::optional<InputScale> make_intensities(Scene& scene, const SceneChoice& choice,
                                           const std::string& place);

}  // namespace gpuproc::polsar
