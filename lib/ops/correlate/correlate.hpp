#pragma once

#include <memory>
#include <optional>

#include "kernels/common/geometry.hpp"
#include "ops/pulsed/pulse_train.hpp"
#include "pipeline/operation.hpp"

namespace gpuproc {

struct CorrelateOptions {
  bool conjugate = false;
  std::optional<Extent> block;  ///< The GPU's block shape; by default one that suits the rows.
};

/// S[i, j] = echo[d[i] + j] * tx[j]. A row is one gate of one pulse.
[[nodiscard]] std::unique_ptr<Operation> make_correlate(PulseTrain train, CorrelateOptions options);

}  // namespace gpuproc
