#pragma once

#include <condition_variable>
#include <thread>

#include "core/log.hpp"
#include "ops/follower.hpp"
#include "ops/pulsed/detection/grid.hpp"
#include "ops/pulsed/detection/report.hpp"

namespace gpuproc::detect {

[[nodiscard]] inline Range periods_beginning_in(Range rows, Index rows_per_period) {
  return {divide_up(rows.begin, rows_per_period), divide_up(rows.end, rows_per_period)};
}

/// Finds the targets of one share's periods, side by side on the job's threads, while the kernels
/// go on with later periods.
class Detector {
 public:
  /// Gives a period's grid, or null if it shows at once that it has no target.
  using Open = std::function<std::unique_ptr<Grid>()>;

  /// It refers to `recording`. Each of the share's `periods` holds `bytes` until it is done.
  Detector(Recording& recording, Share share, Index periods, Index bytes);
  Detector(const Detector&) = delete;
  Detector& operator=(const Detector&) = delete;
  ~Detector();

  /// Takes the next period that may have targets. It waits if too many are not yet examined.
  void add(Index period, Open open);
  /// Frees what was kept for a period that has none.
  void dismiss(Index period) const;
  /// The targets, by period and then strongest first. `kFrequency` is the fit's own, in turns a
  /// sample.
  [[nodiscard]] std::vector<Detection> finish();

 private:
  using Periods = std::vector<std::pair<Index, Open>>;

  void share_memory();
  void examine_as_they_come(const log::Listener* listener);
  void examine(const Periods& periods);
  [[nodiscard]] std::vector<Detection> targets_of(std::unique_ptr<Grid> grid);
  void stop_thread();

  Recording& recording_;
  Share share_;
  Index period_count_;
  Index bytes_;
  Reporter reporter_;
  int workers_ = 0;  // Until the memory has been shared.
  Index most_waiting_ = 1;
  std::vector<Detection> detections_;
  std::atomic<bool> is_abandoned_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Periods waiting_;
  bool has_all_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace gpuproc::detect
