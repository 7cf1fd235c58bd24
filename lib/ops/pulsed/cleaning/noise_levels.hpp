#pragma once

#include "ops/pulsed/cleaning/clean_reader.hpp"

namespace gpuproc {

/// One value for each of some periods; NaN for what could not be measured.
struct NoiseLevels {
  std::vector<float> noise_power;
  std::vector<float> system_temperature;
};

/// Measures the noise and the calibration windows of the reader's periods, if it has any.
[[nodiscard]] NoiseLevels measure_noise_levels(CleanReader& reader);

}  // namespace gpuproc
