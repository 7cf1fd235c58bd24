#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace gpuproc {

/// A queue between two stages. The number of slots in circulation bounds its length.
template <class T>
class Queue {
 public:
  void push(T item) {
    const std::scoped_lock lock(mutex_);
    if (!closed_) items_.push_back(std::move(item));
    changed_.notify_one();
  }

  /// Waits for an item; nothing once the queue is closed and empty.
  std::optional<T> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    T item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  /// Closes the queue and drops what it holds.
  void abandon() {
    close();
    const std::scoped_lock lock(mutex_);
    items_.clear();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> items_;
  bool closed_ = false;
};

}  // namespace gpuproc
