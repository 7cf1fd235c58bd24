#pragma once

#include "core/source.hpp"
#include "core/thread_pool.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {

/// An array that lies dense and row-major in `file` from `offset` on, read in parallel.
[[nodiscard]] SourcePtr raw_source(ArrayInfo info, std::shared_ptr<const PosixFile> file,
                                   Index offset, ThreadPool& pool);

/// A stretch of a file.
struct FileExtent {
  std::shared_ptr<const PosixFile> file;
  Index offset = 0;
  Index bytes = 0;
};

/// Reads from `extents` as if they followed each other in one file.
void read_extents(const std::vector<FileExtent>& extents, Index position, Index bytes,
                  std::byte* out);

[[nodiscard]] SourcePtr raw_source(ArrayInfo info, std::vector<FileExtent> extents,
                                   ThreadPool& pool);

}  // namespace gpuproc
