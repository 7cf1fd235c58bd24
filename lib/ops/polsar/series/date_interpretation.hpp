#pragma once

#include <vector>

#include "ops/polsar/inputs/scene_options.hpp"
#include "ops/polsar/series/acquisition.hpp"

namespace gpuproc::polsar {

/// Interprets each of the `scenes` by its own `options`, in parallel, and throws the earliest
/// date's error. Dates that are read alike share one line of the log. With `is_unnamed`, a lone
/// image was lent a channel's name, which it loses again.
void interpret_dates(std::vector<Scene>& scenes, std::vector<SceneOptions>& options,
                     const std::vector<Acquisition>& found, bool is_unnamed);

}  // namespace gpuproc::polsar
