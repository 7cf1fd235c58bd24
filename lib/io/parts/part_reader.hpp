#pragma once

#include "core/sink.hpp"
#include "io/parts/parts.hpp"

/// Reading a job's datasets straight from its parts.
namespace gpuproc {

/// Writes all the parts' values to `sink`, within `max_memory` and with one part open at a time.
/// `between_blocks` may throw to stop it.
void copy_parts(const PartSet& set, const Layout& whole, Sink& sink, Index max_memory,
                ThreadPool& pool, const std::function<void()>& between_blocks);

/// `view`, a virtual output, with the datasets of `whole` read from the parts themselves. Through a
/// file that is open for writing, HDF5 would open them for writing too, and would deliver NaN for
/// any that is read-only or has another reader. Compressed parts are cached in half of
/// `cache_memory`.
[[nodiscard]] std::unique_ptr<WrittenOutput> reading_from_parts(std::unique_ptr<WrittenOutput> view,
                                                                PartSet set, Layout whole,
                                                                Index cache_memory,
                                                                ThreadPool& pool);

}  // namespace gpuproc
