#pragma once

#include <string>

#include "core/index.hpp"

namespace gpuproc {

/// On some damaged files HDF5 spins for ever. This tells such a call from a slow one, so that the
/// program can end it. Waiting for a disk takes no CPU time, and real work reads, writes or touches
/// new memory.
class StallWatch {
 public:
  explicit StallWatch(int seconds) : seconds_(seconds) {}

  /// True once a call has taken that many seconds of CPU time without any sign of progress. Ask
  /// this a few times a second.
  [[nodiscard]] bool is_stalled();

  /// A sign of progress. The calling thread now holds the lock around the library, or has left it.
  static void note(bool inside) noexcept;

 private:
  int seconds_;
  std::string progress_;  // Counts of calls, page faults, reads and writes.
  Index ticks_ = 0;       // The thread's CPU time when that last changed.
};

}  // namespace gpuproc
