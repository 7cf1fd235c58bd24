#pragma once

#include <functional>
#include <vector>

#include "core/thread_pool.hpp"
#include "kernels/reader/sums.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// A look at some of a job's pulses on the host, before the job starts. They are spread over the
/// whole train, so every part and every shard sees the same.
struct Survey {
  /// The delays that are looked at, in ascending order.
  std::vector<Range> cells;
  Index pulses = 1;
  /// If not, a pulse needs only a valid code, which spares reading its gates.
  bool only_valid = false;

  /// Calls visit(cell, its samples) for each pulse. A sample that is not usable is NaN.
  void run(const PulseTrain& train, ThreadPool& pool,
           const std::function<void(Index, View<const Complex64>)>& visit) const;
};

[[nodiscard]] SampleSums sums_in(View<const Complex64> samples);

/// The delays that every pulse has before the next one is sent, or its row ends.
[[nodiscard]] Range common_delays(const PulseTrain& train);

}  // namespace gpuproc
