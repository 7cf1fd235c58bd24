#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "core/shape.hpp"
#include "core/thread_pool.hpp"
#include "io/memory/piece_memory.hpp"

namespace gpuproc {

/// A box of an array, for the array's owner to write into `room`, dense and row-major.
struct Fetch {
  Index array = 0;
  Box box;
  PieceMemory::Room room;
  enum class State { waiting, taken, done } state = State::waiting;  ///< The queue guards it.
};

using FetchPtr = std::shared_ptr<Fetch>;

/// Passes a job's wishes for pieces of arrays to the owner of those arrays, who reads them on
/// threads of its own. The job so never runs its caller's code, and can stop while that is stuck.
/// An owner that cannot read a piece stops the job. Thread-safe.
class FetchQueue {
 public:
  /// Enough to hide the latency of cloud storage.
  static constexpr Index kMostAtOnce = 16;

  /// Bounds the memory of the pieces, with an allowance for the copies that reading them makes.
  void limit_memory(Index bytes);
  void note_opened(Index array);
  /// The wish lapses if the result is dropped before the owner has taken it.
  [[nodiscard]] FetchPtr ask(Index array, const Box& box, Index bytes);
  /// Throws Stopped once `pool` is asked to stop.
  void await(const std::vector<FetchPtr>& fetches, const ThreadPool& pool);

  /// The owner waits here until there is something to take, or until wake().
  void wait_for_work(double seconds);
  void wake();
  /// As many wishes as may be under way at once.
  [[nodiscard]] std::vector<FetchPtr> take();
  void finish(Fetch& fetch);
  /// What the owner may keep between two pieces.
  [[nodiscard]] Index spare_bytes() const;
  [[nodiscard]] std::set<Index> opened() const;

 private:
  /// Null unless the first wish may start now.
  [[nodiscard]] FetchPtr next();

  std::shared_ptr<PieceMemory> memory_ = std::make_shared<PieceMemory>();
  mutable std::mutex mutex_;
  std::condition_variable work_changed_;
  std::condition_variable piece_arrived_;
  std::deque<std::weak_ptr<Fetch>> waiting_;
  std::set<Index> opened_;
  Index most_bytes_under_way_ = kGiB;
  Index bytes_under_way_ = 0;
  Index count_under_way_ = 0;
  bool is_woken_ = false;
};

}  // namespace gpuproc
