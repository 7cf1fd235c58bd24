#pragma once

#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "core/thread_pool.hpp"
#include "io/axis_origin.hpp"
#include "io/container.hpp"
#include "io/read/chunk_cache.hpp"
#include "io/read/file_set.hpp"
#include "io/read/holes.hpp"

namespace gpuproc {

class Fetching;

/// What all the sources of one job share.
struct ReadContext {
  explicit ReadContext(ThreadPool& threads, InputOptions input = {})
      : pool(threads), options(std::move(input)), holes(options.allow_sparse) {}
  /// For one of a series of files that `job` reads in turn. It shares the job's cache alone.
  ReadContext(const ReadContext& job, std::string series_name)
      : pool(job.pool),
        shared_cache(job.shared_cache),
        series(std::move(series_name)),
        holes(false) {}

  ThreadPool& pool;
  InputOptions options;
  FileSet files;
  std::shared_ptr<ChunkCache> shared_cache = std::make_shared<ChunkCache>(pool.threads());
  ChunkCache& cache = *shared_cache;
  std::string series;
  Holes holes;
  /// Pairs of dimensions, in the order that the job gives the images that have them.
  std::set<std::pair<std::string, std::string>> image_orders;
  std::mutex image_orders_mutex;
  AxisOrigins axis_origins;
  /// Null unless the job has opened an array that its caller hands over in pieces.
  std::shared_ptr<Fetching> fetching;
  /// The job was opened before, and its options hold what was found then. Its samples need no
  /// check.
  bool is_surveyed = false;
  /// The bytes of the tables that the job holds whole, such as its gates. They come out of its
  /// memory.
  std::atomic<Index> table_bytes = 0;
  /// So many of them are left uncounted, as the program's own memory is.
  static constexpr Index kFreeTableBytes = 8 * kMiB;
  Index max_memory = kHuge;

  /// Refuses a table before it is read, if it alone would pass `max_memory`.
  void require_room_for(const char* table, Index bytes) const;
};

}  // namespace gpuproc
