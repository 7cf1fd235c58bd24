#pragma once

#include "core/index.hpp"

namespace gpuproc {

/// On some damaged files HDF5 spins for ever. This tells such a call from a slow one, so that the
/// program can end it. Waiting for a disk takes no CPU time, and real work touches new memory.
class StallWatch {
 public:
  explicit StallWatch(int seconds) : seconds_(seconds) {}

  /// To be asked a few times a second. True once a call has taken that many seconds of CPU time
  /// without any sign of progress.
  [[nodiscard]] bool is_stalled();

  /// For the lock around the library: the calling thread is now inside, or has left.
  static void note(bool inside) noexcept;

 private:
  int seconds_;
  Index calls_ = -1;
  Index page_faults_ = -1;
  Index ticks_ = 0;  // The thread's CPU time when either last changed.
};

}  // namespace gpuproc
