#pragma once

#include "ops/pulsed/pulse_doppler/buffers.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc::doppler {

/// Makes a step hand the cells that its CFAR finds, with the records that follow them, to `found`.
/// The step tests these gates of these `maps`, and `output` is laid out for it.
void collect_cells(const PulseTrain& train, const PulseDopplerOptions& options,
                   const OutputFields& output, Range maps, Range tested,
                   std::shared_ptr<DetectedCells> found, Step& step);

}  // namespace gpuproc::doppler
