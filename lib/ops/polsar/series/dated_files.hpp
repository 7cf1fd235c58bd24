#pragma once

#include <vector>

#include "io/inputs.hpp"
#include "ops/polsar/series/acquisition.hpp"

namespace gpuproc::polsar {

/// The scenes that the INs stand for, in the order given. A folder of several dates stands for the
/// dated products in it. Rasters of one date that hold different channels make one scene, and the
/// masks and notes that are delivered with them are passed over.
[[nodiscard]] std::vector<Acquisition> dates_in_files(Inputs& inputs);

}  // namespace gpuproc::polsar
