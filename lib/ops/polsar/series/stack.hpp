#pragma once

#include <vector>

#include "io/inputs.hpp"
#include "ops/polsar/series/acquisition.hpp"

namespace gpuproc::polsar {

/// The dates of one file, in its own order: the images along a time axis, or else the bands that
/// have one date in their names. None if it holds no such stack.
[[nodiscard]] std::vector<Acquisition> dates_in_stack(Input& stack, Inputs& inputs);

}  // namespace gpuproc::polsar
