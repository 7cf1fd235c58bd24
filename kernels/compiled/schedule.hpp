#pragma once

#include <functional>

#include "kernels/compiled/device/job.hpp"
#include "kernels/pulsed/batch.hpp"

namespace gpuproc::compiled {

/// What runs the kernels: a GPU, or the host in tests.
struct Launcher {
  std::function<void(Stage stage, Index blocks, const Job& job)> launch;
  /// Writes the batch's decimated products, (pulses, gates, plan.samples).
  std::function<void(const PulseBatch& batch, Complex64* products)> decimate;
};

/// Cuts batches of up to some size into tiles that fit in scratch memory, and those into kernels.
class Schedule {
 public:
  Schedule(const Plan& plan, Index processors, Index pulses, Index gates, bool decimated);

  [[nodiscard]] Index scratch_values() const { return rows_ + products_ + codes_; }

  /// Adds each pulse's weighted |FFT|^2 to the sums, or its peaks to those that start as zeros.
  void run(const PulseBatch& batch, const Tables& tables, Complex64* scratch,
           const Results& results, const Launcher& launcher) const;

 private:
  /// The pulses of one launch: `count` slices of equal length, which may be periods.
  struct Slices {
    Index length;
    Index count;
    bool are_periods;
  };
  [[nodiscard]] Slices next_slices(Range left, Index period) const;
  void run_tile(const Job& job, const Launcher& launcher) const;

  Plan plan_;
  Index processors_;
  Index pulses_;  ///< The pulses in one tile. The sizes below are also for one tile.
  Index gates_;
  Index rows_;  ///< The values in scratch memory.
  Index products_;
  Index codes_;
};

}  // namespace gpuproc::compiled
