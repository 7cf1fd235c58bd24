#pragma once

#include "ops/follower.hpp"
#include "ops/pulsed/detection/directions.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc::detect {

/// The gates on either side of a cell of sweeps that show whether it lies on a ridge.
[[nodiscard]] Index ridge_gates(const PulseTrain& train);

/// Makes the table of an FMCW radar. A reflector is a tone along both axes of its map, so the cells
/// around its peak say all that the samples could. It refers to its arguments; `receivers` is null
/// for one channel.
[[nodiscard]] std::unique_ptr<Follower> detect_points(const PulseTrain& train,
                                                      const PulseDopplerOptions& options,
                                                      const Cfar& cfar, const Receivers* receivers,
                                                      const Share& share, DetectionTable& table);

}  // namespace gpuproc::detect
