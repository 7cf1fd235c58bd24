#pragma once

#include "kernels/common/geometry.hpp"
#include "ops/operation.hpp"

namespace gpuproc {

/// /X, /Y and /M: the column, row and row-major index of the cell that each thread takes.
/// Throws UsageError, with the limit, for a block that cannot be launched.
[[nodiscard]] std::unique_ptr<Computation> make_index_map(Extent cells, Extent block);

[[nodiscard]] Operation index_map_operation();

}  // namespace gpuproc
