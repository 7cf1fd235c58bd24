#pragma once

#include <span>

#include "ops/polsar/inputs/scene.hpp"

namespace gpuproc::polsar {

/// Multiplies the one channel of each of the `dates` by exp(-i phase). `phases` holds radians: one
/// for each date, or (date, row, column). Throws InputError for any other shape.
void remove_phase(std::span<Scene> dates, const SourcePtr& phases);

}  // namespace gpuproc::polsar
