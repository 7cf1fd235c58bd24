#pragma once

#include "core/source.hpp"

namespace gpuproc {

constexpr Index kMostListedPulses = Index{1} << 26;

/// The values of `list`, exactly. Throws InputError unless they are whole, increasing and not
/// negative.
[[nodiscard]] std::vector<Index> read_pulse_starts(const Source& list);

}  // namespace gpuproc
