#pragma once

#include <vector>

#include "io/read/chunked_source.hpp"
#include "io/read/raw_source.hpp"

namespace gpuproc {

/// `raw`, which lies in `extents`, for a job that advances along its last axis. A row of such a
/// column-major array is spread over the whole file, so many rows are read at once, and cached.
[[nodiscard]] StoredArray in_tiles(const SourcePtr& raw, const std::vector<FileExtent>& extents,
                                   const ContextPtr& context);

}  // namespace gpuproc
