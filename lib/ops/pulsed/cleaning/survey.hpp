#pragma once

#include <functional>
#include <type_traits>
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

  /// The pulses lie in at most so many runs, since each run may cost a compressed chunk.
  static constexpr Index kRuns = 8;

  /// Calls visit(run, cell, its samples) for each pulse, with each run on a thread of its own. A
  /// sample that is not usable is NaN.
  void look(const PulseTrain& train, ThreadPool& pool,
            const std::function<void(Index, Index, View<const Complex64>)>& visit) const;

  /// Adds up, for each cell, what measure(its samples) returns for each pulse.
  template <class Measure, class Total = std::invoke_result_t<Measure, View<const Complex64>>>
  [[nodiscard]] std::vector<Total> totals(const PulseTrain& train, ThreadPool& pool,
                                          const Measure& measure) const {
    std::vector<std::vector<Total>> of_runs(kRuns, std::vector<Total>(cells.size()));
    look(train, pool, [&](Index run, Index cell, View<const Complex64> samples) {
      of_runs[run][cell].add(measure(samples));
    });
    std::vector<Total> all(cells.size());
    for (const std::vector<Total>& some : of_runs) {
      for (std::size_t cell = 0; cell < all.size(); ++cell) all[cell].add(some[cell]);
    }
    return all;
  }
};

[[nodiscard]] SampleSums sums_in(View<const Complex64> samples);

/// The delays that every pulse has before the next one is sent, or its row ends.
[[nodiscard]] Range common_delays(const PulseTrain& train);

}  // namespace gpuproc
