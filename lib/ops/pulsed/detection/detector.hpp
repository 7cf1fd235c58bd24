#pragma once

#include "ops/pulsed/detection/grid.hpp"
#include "ops/pulsed/detection/table.hpp"

namespace gpuproc::detect {

/// How a command's periods are opened.
struct Grids {
  /// Null if the period shows at once that it has no target. Several threads call it.
  std::function<std::unique_ptr<Grid>(Index period, Index valid_pulses)> open;
  Index bytes = 0;  ///< That each holds until its period is done.
};

/// The targets of `periods`, by period and then strongest first. It works within the memory of
/// `job`, whose output has the periods' /pulses. `kFrequency` is the fit's own, in turns a sample.
[[nodiscard]] std::vector<Detection> detect_targets(Recording& recording, const Grids& grids,
                                                    Range periods, PassContext& job);

}  // namespace gpuproc::detect
