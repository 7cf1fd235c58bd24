#pragma once

#include <span>

#include "ops/polsar/inputs/scene.hpp"

namespace gpuproc::polsar {

/// An image of each pixel's speckle variance over the typical one: the dates' mean of their typical
/// looks over the pixel's own. Null unless a date gives the looks of each pixel, as GCOV does.
[[nodiscard]] SourcePtr relative_variance_of(std::span<const Scene> dates);

}  // namespace gpuproc::polsar
