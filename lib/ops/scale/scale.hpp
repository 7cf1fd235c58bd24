#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pipeline/operation.hpp"

namespace gpuproc {

struct Factor {
  double real = 1;
  std::optional<double> imaginary;  ///< If set, even to 0, the output is complex.
};

/// The dataset `name`, a path without its first slash, is `values` times `factor`.
/// A row is one index of the first dimension.
[[nodiscard]] std::unique_ptr<Operation> make_scale(SourcePtr values, std::string name,
                                                    Factor factor);

}  // namespace gpuproc
