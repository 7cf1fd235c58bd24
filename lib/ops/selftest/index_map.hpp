#pragma once

#include "kernels/common/geometry.hpp"
#include "ops/check.hpp"

namespace gpuproc {

/// /X, /Y and /M: the column, row and row-major index of the cell that each thread takes.
/// Throws UsageError, with the limit, for a block that cannot be launched.
[[nodiscard]] std::unique_ptr<Operation> make_index_map(Extent cells, Extent block);

[[nodiscard]] Checks index_map_checks();

}  // namespace gpuproc
