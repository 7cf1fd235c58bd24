#pragma once

#include "core/sink.hpp"
#include "core/thread_pool.hpp"
#include "io/hdf5/write/output_file.hpp"

namespace gpuproc::hdf5 {

/// Adds `layout` to `file` as shuffled gzip chunks, which are deflated on `pool`.
[[nodiscard]] std::unique_ptr<Sink> compressed_sink(const StagedPath& staged,
                                                    std::shared_ptr<OutputFile> file, Layout layout,
                                                    int level, ThreadPool& pool);

}  // namespace gpuproc::hdf5
