#pragma once

#include <mutex>

namespace gpuproc {

/// From now on, a fork waits until no thread holds `mutex`, which must be a global one. That thread
/// would not be in the child, which could then never lock it. Returns true, to initialise a global.
bool keep_free_across_forks(std::mutex& mutex);

}  // namespace gpuproc
