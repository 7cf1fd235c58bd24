#pragma once

#include <optional>
#include <vector>

#include "ops/pulsed/lags/lags.hpp"

namespace gpuproc {

/// The lags at which a train's codes have products once they are downsampled. Nothing if those are
/// all lags within a code's length.
[[nodiscard]] std::vector<LagRun> lags_of_codes(const PulseTrain& train, Index downsample);

/// True if the codes tell scatter from all delays apart from a background, at each of these lags.
/// One code that is sent again and again does not.
[[nodiscard]] bool codes_vary_at(const PulseTrain& train, const std::vector<LagRun>& lags);

/// The delay up to which scatter can be solved for, so that the last products that a pulse receives
/// hold only the background.
[[nodiscard]] Index farthest_scatter(const PulseTrain& train, Index downsample);

}  // namespace gpuproc
