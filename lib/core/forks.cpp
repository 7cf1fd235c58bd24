#include "core/forks.hpp"

#include <pthread.h>

#include <array>
#include <cstddef>

namespace gpuproc {
namespace {

// These need no constructor, so they are ready before those of other files run.
std::array<std::mutex*, 8> fork_mutexes{};
std::size_t fork_mutex_count = 0;

/// It never waits for one while it holds another, since their users take them in any order.
void lock_before_fork() {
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

}  // namespace gpuproc
