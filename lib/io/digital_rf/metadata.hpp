#pragma once

#include <set>

#include "io/digital_rf/recording.hpp"

namespace gpuproc::digital_rf {

/// The frequencies, in Hz, to which the channel's Digital Metadata says that it was tuned during
/// `samples`: those of the last record up to their start, and of the records among them.
/// Throws InputError if that is unreadable.
[[nodiscard]] std::set<double> centre_frequencies(const Signal& signal, Range samples);

}  // namespace gpuproc::digital_rf
