#pragma once

#include "ops/pulsed/detection/directions.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc {

/// Writes the targets of the periods that begin in a share of the rows, by period, gate and line.
/// It starts from the cells that the row pass leaves in `cfar`, and refers to its arguments.
[[nodiscard]] std::unique_ptr<Follower> detect_in_maps(const PulseTrain& train,
                                                       const CleaningOptions& cleaning,
                                                       const PulseDopplerOptions& options,
                                                       const Cfar& cfar,
                                                       const detect::Receivers* receivers,
                                                       const Share& share, DetectionTable& table);

}  // namespace gpuproc
