#pragma once

#include "ops/pulsed/detection/table.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc {

/// The targets of the periods that begin in a share of the rows, by period, gate and line. It
/// starts from the cells that the row pass has left in `cfar`.
[[nodiscard]] std::vector<Detection> detect_in_maps(const PulseTrain& train,
                                                    const CleaningOptions& cleaning,
                                                    const PulseDopplerOptions& options,
                                                    const Cfar& cfar, PassContext& job);

}  // namespace gpuproc
