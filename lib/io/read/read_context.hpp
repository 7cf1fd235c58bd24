#pragma once

#include "core/thread_pool.hpp"
#include "io/container.hpp"
#include "io/read/chunk_cache.hpp"
#include "io/read/file_set.hpp"
#include "io/read/holes.hpp"

namespace gpuproc {

/// What all the sources of one job share.
struct ReadContext {
  explicit ReadContext(ThreadPool& threads, InputOptions input = {})
      : pool(threads), options(input), cache(threads.threads()), holes(input.allow_sparse) {}

  ThreadPool& pool;
  InputOptions options;
  FileSet files;
  ChunkCache cache;
  Holes holes;
};

}  // namespace gpuproc
