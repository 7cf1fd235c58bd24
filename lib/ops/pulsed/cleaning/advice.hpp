#pragma once

#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {

/// Warns of what will spoil the result unless a cleaning option is given. It reads a few pulses.
void advise_on_cleaning(const PulseTrain& train, Index period, PulseSum sum);

}  // namespace gpuproc
