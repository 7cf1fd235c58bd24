#pragma once

#include <chrono>

namespace gpuproc {

/// A bar on stderr, drawn only if that is a terminal and logging is not quiet. It leaves no trace.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double fraction);

 private:
  using Clock = std::chrono::steady_clock;
  bool visible_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_ = start_;
};

}  // namespace gpuproc
