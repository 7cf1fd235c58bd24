#pragma once

#include <optional>

#include "ops/polsar/survey/speckle.hpp"

namespace gpuproc::polsar {

/// The speckle of complex channels, from the coherence of nearby samples. That shows how finely the
/// image was sampled, whatever the ground. Nothing if a date has no complex channel, if the sample
/// is too small, or if its phases are not those of speckle.
[[nodiscard]] std::optional<Speckle> speckle_of_complex_samples(const Sample& sample);

}  // namespace gpuproc::polsar
