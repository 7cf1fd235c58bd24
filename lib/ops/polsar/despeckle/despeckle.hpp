#pragma once

#include <vector>

#include "ops/operation.hpp"
#include "ops/polsar/matrices/averaging.hpp"
#include "ops/polsar/series/series_output.hpp"

namespace gpuproc::polsar {

/// Quegan and Yu's filter of each channel's power. The boxcar of `averaging` gives the local means.
[[nodiscard]] std::unique_ptr<Computation> make_despeckle(const std::vector<Scene>& dates,
                                                          const Averaging& averaging,
                                                          const SeriesOutput& output);

[[nodiscard]] Operation despeckle_operation();

}  // namespace gpuproc::polsar
