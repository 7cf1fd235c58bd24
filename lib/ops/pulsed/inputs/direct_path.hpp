#pragma once

#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// The samples by which the echo's first channel has a stream's recorded tx later than the tx does,
/// up to `reach` either way; nothing if it shows none. Of paths that are about as strong, the
/// earliest is the direct one.
[[nodiscard]] std::optional<Index> find_direct_path(const PulseTrain& train, Index reach);

}  // namespace gpuproc
