#pragma once

#include "ops/pulsed/detection/channel_noise.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc::detect {

/// From small maps of a train's first, middle and last pulses. Most of a map's cells hold noise
/// alone, even where clutter fills every sample.
[[nodiscard]] ChannelNoise noise_of_maps(const PulseTrain& train,
                                         const PulseDopplerOptions& options,
                                         const CleaningOptions& cleaning, ThreadPool& pool);

}  // namespace gpuproc::detect
