#pragma once

#include "ops/pulsed/cleaning/survey.hpp"

namespace gpuproc {

/// Fewer zeros in a row may be quantised noise.
constexpr Index kShortestShutRun = 4;

[[nodiscard]] bool has_run_of_zeros(View<const Complex64> samples);

/// Where a receiver is open, if it is shut for the same samples of each pulse and gives zeros
/// there. The windows count from the pulse's start. There are none if it is always open.
[[nodiscard]] Stretches find_rx_windows(const PulseTrain& train, ThreadPool& pool);

}  // namespace gpuproc
