#pragma once

#include <string>

#include "kernels/compiled/device/plan.hpp"

namespace gpuproc::compiled {

/// Describes a plan in words, such as "chirp, split in 16, rows of 20 x 9 x 25".
[[nodiscard]] std::string describe(const Plan& plan);

/// All that was chosen for a plan, as numbers: bins, chirp, ways, split, rows, layers, threads,
/// blocks, ahead, early_eighths, unrolled, paired_code, and then the radices.
[[nodiscard]] std::string spell(const Plan& plan);
/// The plan has as many samples as bins, and no layout yet.
[[nodiscard]] Plan parse_plan(const std::string& text);

}  // namespace gpuproc::compiled
