#pragma once

#include <mutex>

namespace gpuproc {

/// From now on, a fork waits until no thread holds `mutex`, which must be a global one. That thread
/// would not be in the child, which could then never lock it. Returns true, to initialise a global.
bool keep_free_across_forks(std::mutex& mutex);

/// A fork waits while one of these lives. It is for calls of a library that has locks of its own,
/// which several threads may make at once. Meanwhile its thread must take none of those mutexes.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

}  // namespace gpuproc
