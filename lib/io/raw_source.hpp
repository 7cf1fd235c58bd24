#pragma once

#include "core/source.hpp"
#include "core/thread_pool.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {

/// An array that lies dense and row-major in `file` from `offset` on, read in parallel.
[[nodiscard]] SourcePtr raw_source(ArrayInfo info, std::shared_ptr<const PosixFile> file,
                                   Index offset, ThreadPool& pool);

}  // namespace gpuproc
