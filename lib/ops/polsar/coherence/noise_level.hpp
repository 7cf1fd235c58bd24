#pragma once

#include "ops/polsar/survey/sample.hpp"

/// What an estimate of coherence shows where there is none.
namespace gpuproc::polsar {

/// The mean coherence of noise, from so many equivalent `looks`.
[[nodiscard]] double coherence_of_noise(double looks);

/// The equivalent looks L of a `window` of one date's complex `channel`: those at which noise has
/// a mean squared coherence of 1 / L.
[[nodiscard]] double looks_of_coherence(const Sample& sample, const Source& channel, Extent window);

}  // namespace gpuproc::polsar
