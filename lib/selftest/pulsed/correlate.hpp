#pragma once

#include "ops/pulsed/correlate/correlate.hpp"
#include "selftest/suites.hpp"

namespace gpuproc {

struct CorrelateCase {
  Index pulses = 1;
  Index gates = 1;
  Index length = 1;
  CorrelateOptions options;
  RunOptions run;
};

/// The relative error of `correlate` on random samples, with gates in random order.
[[nodiscard]] double correlate_error(const CorrelateCase& sizes, Device& device);

}  // namespace gpuproc
