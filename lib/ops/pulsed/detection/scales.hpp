#pragma once

#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// The range resolution of the strongest of a train's first codes, under `window` unless that is
/// empty. A transmitter that is still starting gives noise.
[[nodiscard]] double resolution_of_codes(const PulseTrain& train,
                                         const std::vector<float>& window = {});

/// The median distance from one gate to the next in samples, and at least 1.
[[nodiscard]] double usual_gate_spacing(const Gates& gates);

}  // namespace gpuproc
