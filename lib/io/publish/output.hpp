#pragma once

#include <memory>
#include <optional>

#include "core/sink.hpp"
#include "core/thread_pool.hpp"
#include "io/publish/staged_path.hpp"

namespace gpuproc {

struct WriteOptions {
  std::optional<int> gzip_level;
  /// The memory limit, for a format that needs much memory to finish a file.
  std::optional<Index> max_memory;
};

[[nodiscard]] Index least_hdf5_bytes(const Layout& layout, WriteOptions options);

/// Creates the staged file with all its axes and attributes. Throws OutputError, as the sink does.
[[nodiscard]] std::unique_ptr<Sink> create_hdf5(const StagedPath& staged, const Layout& layout,
                                                WriteOptions options, ThreadPool& pool);

/// The staged file, once its sink is closed, for later passes.
[[nodiscard]] std::unique_ptr<WrittenOutput> reopen_hdf5(const StagedPath& staged,
                                                         WriteOptions options, ThreadPool& pool);

/// Throws OutputError if `bytes` more will not fit on the disk or under the file size limit.
void require_room(const StagedPath& staged, Index bytes);
/// Makes that check for files beside `target`, the largest of which has `largest` bytes.
void require_room(const std::filesystem::path& target, Index bytes, Index largest);

}  // namespace gpuproc
