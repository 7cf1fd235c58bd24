#pragma once

#include <atomic>

#include "io/memory/array_set.hpp"
#include "io/memory/fetch_queue.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc {

/// What the fetched arrays of one job share.
class Fetching {
 public:
  Fetching(std::shared_ptr<FetchQueue> queue, const ReadContext& job);

  /// Starts a pass over `share` of the job's rows, 0 to 1, with `max_memory` for the pieces. Until
  /// the first pass, reads count as a survey's.
  void start_pass(double share, std::optional<Index> max_memory);

  [[nodiscard]] FetchQueue& queue() const { return *queue_; }
  /// Its cache holds the pieces. That is not bound by --max-memory, since the queue keeps them on
  /// disk where they would pass it.
  [[nodiscard]] const ContextPtr& context() const { return context_; }
  /// 0 during the survey.
  [[nodiscard]] Index pass() const { return pass_; }
  [[nodiscard]] double share() const { return share_; }

 private:
  std::shared_ptr<FetchQueue> queue_;
  ContextPtr context_;
  std::atomic<Index> pass_ = 0;
  std::atomic<double> share_ = 0;
};

/// Reads an array that its owner hands over in pieces. It asks for each once, a band ahead of the
/// job, which advances along `advancing_axis`.
[[nodiscard]] SourcePtr fetched_source(ArrayInfo info, const FetchedArray& array,
                                       std::size_t advancing_axis, ReadContext& job);

}  // namespace gpuproc
