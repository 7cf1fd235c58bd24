#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ops/operation.hpp"

namespace gpuproc {

struct Factor {
  double real = 1;
  std::optional<double> imaginary;  ///< If set, even to 0, the output is complex.
};

[[nodiscard]] Json spelling_of(Factor factor);

/// The dataset `name`, a path without its first slash, is `values` times `factor`.
/// A row is one index of the first dimension.
[[nodiscard]] std::unique_ptr<Computation> make_scale(SourcePtr values, std::string name,
                                                      Factor factor);

[[nodiscard]] Operation scale_operation();

}  // namespace gpuproc
