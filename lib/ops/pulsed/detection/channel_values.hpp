#pragma once

#include "ops/pulsed/detection/period_detector.hpp"

/// Measures echoes in each channel of a period.
namespace gpuproc::detect {

/// The factor by which each channel of the residual holds `echo`, which is not subtracted.
[[nodiscard]] std::vector<Complex128> channel_gains(Residual& residual, const Echo& echo);

/// The output of each target's matched filter in each channel, without the other targets' echoes.
[[nodiscard]] std::vector<std::vector<Complex128>> channel_values(
    const Period& period, const std::vector<Target>& targets);

/// From the samples at the gates of a few pulses, for a command that has no map to tell it by.
[[nodiscard]] ChannelNoise noise_of_samples(const PulseTrain& train, CleaningOptions cleaning,
                                            Index period_length, ThreadPool& pool);

}  // namespace gpuproc::detect
