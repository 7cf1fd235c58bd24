#include <algorithm>

#include "device/cpu/cpu_device.hpp"
#include "ops/polsar/series/series_computation.hpp"

/// How a CPU takes dates that need no computation of their own. Each thread reads a band of a few
/// rows of all dates, and works on it while it is still in its cache. Whole steps would pass
/// through the main memory twice more, which takes longer than the arithmetic.
namespace gpuproc::polsar {

struct SeriesComputation::Bands {
  Index rows = 1;  ///< The output rows in one band.
  int workers = 1;
  Field<std::byte, 2> stacks;  ///< This and the next have a part for each worker.
  Field<std::byte, 2> scratch;
  Index resident_bytes = 0;
};

bool SeriesComputation::works_in_bands(const Device& device) const {
  // Far beyond a cache, a stack for each thread would only take memory.
  constexpr Index kLargestBand = 16 * kMiB;
  return stored_ && device.backend() == Backend::cpu && device.shares_host_memory() &&
         stored_->bytes(most_stacked_rows(1)) <= kLargestBand;
}

SeriesComputation::Bands SeriesComputation::bands_for(Index rows, const Device& device) const {
  constexpr Index kBandBytes = 2 * kMiB;
  const int threads = device.pool().threads();
  const auto stack_bytes = [this](Index count) { return stored_->bytes(most_stacked_rows(count)); };
  const Index fitting = largest_fitting(
      divide_up(rows, threads), [&](Index count) { return stack_bytes(count) <= kBandBytes; });
  Bands bands{std::max<Index>(fitting, 1), static_cast<int>(std::min<Index>(threads, rows))};
  Packing packing;
  bands.stacks = packing.add<std::byte>(bands.workers, stack_bytes(bands.rows));
  bands.scratch =
      packing.add<std::byte>(bands.workers, round_up(scratch_bytes(bands.rows, 1), 128));
  bands.resident_bytes = packing.bytes();
  return bands;
}

Footprint SeriesComputation::footprint_of_bands(Index rows, const Device& device) const {
  return {0, SeriesResults(layout_, {0, rows}).bytes(), bands_for(rows, device).resident_bytes};
}

Index SeriesComputation::preferred_rows_of_bands(const Device& device) const {
  // Threads wait for each other at the end of a chunk, and each image's rows are one write.
  constexpr Index kLeastTurns = 4;
  constexpr Index kOutputBytes = 8 * kMiB;
  constexpr Index kMostOutputBytes = 64 * kMiB;
  const Bands bands = bands_for(layout_.rows, device);
  const Index of_turn = bands.rows * bands.workers;
  const Index bytes = SeriesResults(layout_, {0, of_turn}).bytes();
  const Index turns =
      std::max(kOutputBytes / bytes, std::min(kLeastTurns, kMostOutputBytes / bytes));
  return std::min(std::max<Index>(turns, 1) * of_turn, layout_.rows);
}

StepReader SeriesComputation::start_bands(Index most_rows, const Device& device) const {
  return [this, bands = bands_for(most_rows, device)](Range rows, Index /*step*/,
                                                      std::byte* /*input*/) -> Step {
    const SeriesResults results(layout_, rows);
    const auto take_band = [=, this](const StepMemory& memory, Range band, int worker) {
      ThreadPool alone(1);
      const std::unique_ptr<Device> core = make_cpu_device(alone);
      const StackedDates stack =
          stored_->read(batches(band).front(), bands.stacks.in(memory.resident)[worker], alone);
      launch_batch({band,
                    stack,
                    results.from_row(band.begin - rows.begin),
                    tables().data(),
                    bands.scratch.in(memory.resident)[worker],
                    memory.output,
                    {core.get(), 1}},
                   *core->make_stream());
    };
    const auto compute = [=](const StepMemory& memory, Stream& stream) {
      stream.run({.on_cpu = [=](ThreadPool& pool) {
        pool.for_each_on_workers(
            divide_up(rows.size(), bands.rows), bands.workers,
            [&](Index i, int worker) { take_band(memory, piece(rows, bands.rows, i), worker); });
      }});
    };
    return {0, compute, results.blocks()};
  };
}

}  // namespace gpuproc::polsar
