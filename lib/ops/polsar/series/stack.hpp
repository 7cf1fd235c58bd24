#pragma once

#include <vector>

#include "io/inputs.hpp"
#include "ops/polsar/series/acquisition.hpp"

namespace gpuproc::polsar {

/// The dates of one file, in its own order: the images along a time axis, or else the bands that
/// have one date in their names, or else the first of three axes that have no names. None if it
/// holds no such stack. Unless `as_given`, unnamed axes are refused if their sizes leave a doubt.
[[nodiscard]] std::vector<Acquisition> dates_in_stack(Input& stack, Inputs& inputs, bool as_given);

}  // namespace gpuproc::polsar
