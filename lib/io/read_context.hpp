#pragma once

#include "core/thread_pool.hpp"
#include "io/chunk_cache.hpp"
#include "io/container.hpp"
#include "io/file_set.hpp"
#include "io/holes.hpp"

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
