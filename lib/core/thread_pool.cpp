#include "core/thread_pool.hpp"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <exception>

#include "core/control_groups.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

namespace gpuproc {
namespace {

/// Returns once done() is true, or after about as long as it takes to wake a sleeping thread. A
/// step's loops follow each other closely, and many take less time than that.
bool await_briefly(const auto& done) {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!done()) {
    if (std::chrono::steady_clock::now() > patience) return false;
    std::this_thread::yield();
  }
  return true;
}

/// All threads want the mutex at once, and a plain lock would put them to sleep.
void lock_awake(std::unique_lock<std::mutex>& lock) {
  if (!await_briefly([&lock] { return lock.try_lock(); })) lock.lock();
}

}  // namespace

int usable_cpus() {
  cpu_set_t mask;
  const Index allowed = sched_getaffinity(0, sizeof mask, &mask) == 0
                            ? CPU_COUNT(&mask)
                            : std::max<Index>(1, std::thread::hardware_concurrency());
  return static_cast<int>(std::min(allowed, cpus_in_control_groups()));
}

struct ThreadPool::Loop {
  const ThreadPool& pool;
  const std::function<void(Index, int)>& body;
  Index count;
  int workers;
  int workers_taken = 1;
  std::atomic<int> helpers_inside{0};
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure{};
  const log::Listener* listener = log::listener();

  void run(int worker) noexcept {
    const log::Scope scope(listener);
    try {
      for (Index i = next++; i < count && !failed; i = next++) {
        pool.check_stop();
        body(i, worker);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
};

ThreadPool::ThreadPool(int threads) {
  try {
    for (int i = 1; i < threads; ++i) helpers_.emplace_back([this] { serve(); });
  } catch (const std::system_error& error) {
    stop();
    throw DeviceError("cannot start {} threads: {}; lower --threads", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  ++loops_opened_;
  work_arrived_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

bool ThreadPool::is_asked_to_stop() const {
  const std::function<bool()>* asked = stop_asked_;
  return asked != nullptr && (*asked)();
}

void ThreadPool::check_stop() const {
  if (is_asked_to_stop()) throw Stopped();
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    if (!stopping_ && open_loops_.empty()) {
      const unsigned seen = loops_opened_;
      lock.unlock();
      const bool has_news = await_briefly([&] { return loops_opened_ != seen; });
      lock_awake(lock);
      if (has_news) continue;
    }
    work_arrived_.wait(lock, [this] { return stopping_ || !open_loops_.empty(); });
    if (stopping_) return;
    Loop* loop = open_loops_.front();
    const int worker = loop->workers_taken++;
    if (loop->workers_taken == loop->workers) std::erase(open_loops_, loop);
    ++loop->helpers_inside;
    lock.unlock();
    loop->run(worker);
    lock_awake(lock);
    std::erase(open_loops_, loop);
    if (--loop->helpers_inside == 0) helper_left_.notify_all();
  }
}

void ThreadPool::for_each_on_workers(Index count, int workers,
                                     const std::function<void(Index, int)>& body) {
  const Index own_threads = divide_up(threads(), std::max(1, clients_.load()));
  workers = static_cast<int>(std::min<Index>({count, workers, own_threads}));
  if (workers <= 1) {
    for (Index i = 0; i < count; ++i) {
      check_stop();
      body(i, 0);
    }
    return;
  }
  Loop loop{*this, body, count, workers};
  std::unique_lock lock(mutex_, std::defer_lock);
  lock_awake(lock);
  open_loops_.push_back(&loop);
  lock.unlock();
  ++loops_opened_;
  for (int worker = 1; worker < workers; ++worker) work_arrived_.notify_one();
  loop.run(0);
  await_briefly([&loop] { return loop.helpers_inside == 0; });
  lock_awake(lock);
  std::erase(open_loops_, &loop);
  helper_left_.wait(lock, [&loop] { return loop.helpers_inside == 0; });
  if (loop.failure) std::rethrow_exception(loop.failure);
}

void ThreadPool::for_each(Index count, const std::function<void(Index)>& body) {
  for_each_on_workers(count, threads(), [&body](Index i, int /*worker*/) { body(i); });
}

void ThreadPool::for_each_piece(Index count, Index grain, const std::function<void(Range)>& body) {
  for_each(divide_up(count, grain), [&](Index i) { body(piece({0, count}, grain, i)); });
}

}  // namespace gpuproc
