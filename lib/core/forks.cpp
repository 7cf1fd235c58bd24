#include "core/forks.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>

namespace gpuproc {
namespace {

// These need no constructor, so they are ready before those of other files run.
std::array<std::mutex*, 8> fork_mutexes{};
std::size_t fork_mutex_count = 0;

std::mutex new_delay_mutex;  // A fork that waits holds it, so that no further thread delays it.
[[maybe_unused]] const bool new_delay_mutex_survives_forks =
    keep_free_across_forks(new_delay_mutex);
std::atomic<int> delaying_threads = 0;
thread_local int own_delays = 0;

/// It never waits for one while it holds another, since their users take them in any order.
void lock_all() {
  for (std::size_t first = 0;;) {
    fork_mutexes[first]->lock();
    std::size_t next = 0;
    while (next < fork_mutex_count && (next == first || fork_mutexes[next]->try_lock())) ++next;
    if (next == fork_mutex_count) return;
    for (std::size_t i = 0; i < fork_mutex_count; ++i) {
      if (i < next || i == first) fork_mutexes[i]->unlock();
    }
    first = next;
  }
}

void lock_before_fork() {
  lock_all();
  while (delaying_threads > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void unlock_after_fork() {
  for (std::size_t i = 0; i < fork_mutex_count; ++i) fork_mutexes[i]->unlock();
}

}  // namespace

bool keep_free_across_forks(std::mutex& mutex) {
  fork_mutexes.at(fork_mutex_count) = &mutex;
  if (++fork_mutex_count == 1)
    pthread_atfork(lock_before_fork, unlock_after_fork, unlock_after_fork);
  return true;
}

ForkDelay::ForkDelay() {
  if (own_delays++ > 0) return;
  const std::scoped_lock lock(new_delay_mutex);
  ++delaying_threads;
}

ForkDelay::~ForkDelay() {
  if (--own_delays == 0) --delaying_threads;
}

}  // namespace gpuproc
