#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/index.hpp"

namespace gpuproc {

/// The CPUs in this process's affinity mask.
[[nodiscard]] int usable_cpus();

/// Parallel loops. Several threads may run loops at once, and loops may nest: the caller always
/// works on its own loop, and idle threads join it.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int threads() const { return static_cast<int>(helpers_.size()) + 1; }

  /// Marks one of several pipelines that use the pool at once. Each loop then takes only its share
  /// of the threads, since more would wait for each other's CPUs.
  class Client {
   public:
    explicit Client(ThreadPool& pool) : pool_(pool) { ++pool_.clients_; }
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    ~Client() { --pool_.clients_; }

   private:
    ThreadPool& pool_;
  };

  /// While it lives, loops end with an Error of Fault::stopped once `asked` says so. That can be
  /// much sooner than the end of a job's step.
  class Stoppable {
   public:
    Stoppable(ThreadPool& pool, const std::function<bool()>& asked) : pool_(pool) {
      if (asked) pool_.stop_asked_ = &asked;
    }
    Stoppable(const Stoppable&) = delete;
    Stoppable& operator=(const Stoppable&) = delete;
    ~Stoppable() { pool_.stop_asked_ = nullptr; }

   private:
    ThreadPool& pool_;
  };

  [[nodiscard]] bool is_asked_to_stop() const;
  /// Long work calls this to honour a stop request between two turns of a loop.
  void check_stop() const;

  /// Calls body(i) for each i below `count`, and rethrows the first exception.
  void for_each(Index count, const std::function<void(Index)>& body);

  /// As for_each(), but on at most `workers` threads. No two calls of body(i, worker) that run at
  /// once have the same worker, so it can index scratch memory.
  void for_each_on_workers(Index count, int workers, const std::function<void(Index, int)>& body);

  /// Cuts [0, count) into pieces of `grain`. The cuts do not depend on the number of threads.
  void for_each_piece(Index count, Index grain, const std::function<void(Range)>& body);

 private:
  struct Loop;
  void serve();
  void stop();

  std::atomic<int> clients_{0};
  std::atomic<unsigned> loops_opened_{0};
  std::atomic<const std::function<bool()>*> stop_asked_{nullptr};
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable helper_left_;
  std::vector<Loop*> open_loops_;
  bool stopping_ = false;
  std::vector<std::thread> helpers_;
};

}  // namespace gpuproc
