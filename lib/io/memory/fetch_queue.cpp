#include "io/memory/fetch_queue.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

namespace gpuproc {

void FetchQueue::limit_memory(Index bytes) {
  memory_->limit(bytes / 8);
  const std::scoped_lock lock(mutex_);
  // A piece that is being read exists about four times: stored, inflated, assembled and handed
  // over. The allocator of each reading thread then keeps about as much again.
  most_bytes_under_way_ = bytes / 16;
}

void FetchQueue::note_opened(Index array) {
  const std::scoped_lock lock(mutex_);
  opened_.insert(array);
}

FetchPtr FetchQueue::ask(Index array, const Box& box, Index bytes) {
  auto fetch = std::make_shared<Fetch>(Fetch{array, box, memory_->take(bytes)});
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(fetch);
  work_changed_.notify_all();
  return fetch;
}

void FetchQueue::await(const std::vector<FetchPtr>& fetches, const ThreadPool& pool) {
  constexpr std::chrono::milliseconds kBetweenChecks(20);
  std::unique_lock lock(mutex_);
  // What the job needs now goes before what it has asked for ahead.
  for (const FetchPtr& fetch : fetches | std::views::reverse) {
    if (fetch->state == Fetch::State::waiting) waiting_.push_front(fetch);
  }
  for (const FetchPtr& fetch : fetches) {
    while (fetch->state != Fetch::State::done) {
      pool.check_stop();
      piece_arrived_.wait_for(lock, kBetweenChecks);
    }
  }
}

FetchPtr FetchQueue::next() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const FetchPtr fetch = waiting_.front().lock();
    if (!fetch || fetch->state != Fetch::State::waiting) continue;
    const bool fits = count_under_way_ < kMostAtOnce &&
                      bytes_under_way_ + fetch->room.bytes <= most_bytes_under_way_;
    return fits || count_under_way_ == 0 ? fetch : nullptr;
  }
  return nullptr;
}

void FetchQueue::wait_for_work(double seconds) {
  std::unique_lock lock(mutex_);
  work_changed_.wait_for(lock, std::chrono::duration<double>(seconds),
                         [this] { return std::exchange(is_woken_, false) || next() != nullptr; });
}

void FetchQueue::wake() {
  const std::scoped_lock lock(mutex_);
  is_woken_ = true;
  work_changed_.notify_all();
}

std::vector<FetchPtr> FetchQueue::take() {
  const std::scoped_lock lock(mutex_);
  std::vector<FetchPtr> taken;
  while (FetchPtr fetch = next()) {
    fetch->state = Fetch::State::taken;
    bytes_under_way_ += fetch->room.bytes;
    ++count_under_way_;
    taken.push_back(std::move(fetch));
  }
  return taken;
}

void FetchQueue::finish(Fetch& fetch) {
  fetch.room.leave();
  const std::scoped_lock lock(mutex_);
  fetch.state = Fetch::State::done;
  bytes_under_way_ -= fetch.room.bytes;
  --count_under_way_;
  piece_arrived_.notify_all();
  work_changed_.notify_all();
}

Index FetchQueue::spare_bytes() const {
  const std::scoped_lock lock(mutex_);
  return most_bytes_under_way_;
}

std::set<Index> FetchQueue::opened() const {
  const std::scoped_lock lock(mutex_);
  return opened_;
}

}  // namespace gpuproc
