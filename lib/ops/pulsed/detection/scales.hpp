#pragma once

#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// In samples.
struct CodeScales {
  double resolution = 1;
  /// A code of this length and of constant amplitude would average as many samples of noise.
  double even_length = 1;
};

/// The scales of the strongest of a train's first codes, under `window` unless that is empty. A
/// transmitter that is still starting gives noise.
[[nodiscard]] CodeScales scales_of_codes(const PulseTrain& train,
                                         const std::vector<float>& window = {});

/// The median distance from one gate to the next in samples, and at least 1.
[[nodiscard]] double usual_gate_spacing(const Gates& gates);

}  // namespace gpuproc
