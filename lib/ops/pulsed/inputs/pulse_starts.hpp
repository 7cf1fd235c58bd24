#pragma once

#include "io/locations.hpp"

namespace gpuproc {

constexpr Index kMostListedPulses = Index{1} << 26;

/// The values at `location`, exactly. Throws InputError unless they are whole, increasing and not
/// negative.
[[nodiscard]] std::vector<Index> read_pulse_starts(Input& input, std::string& location);

}  // namespace gpuproc
