#pragma once

#include <memory>
#include <optional>

#include "kernels/common/geometry.hpp"
#include "ops/operation.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

struct CorrelateOptions {
  bool conjugate = false;
  std::optional<Extent> block;  ///< The GPU's block shape; by default one that suits the rows.
};

/// S[i, j] = echo[d[i] + j] * tx[j]. A row is one gate of one pulse.
[[nodiscard]] std::unique_ptr<Computation> make_correlate(PulseTrain train,
                                                          CorrelateOptions options);

[[nodiscard]] Operation correlate_operation();

}  // namespace gpuproc
