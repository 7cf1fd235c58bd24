#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ops/polsar/matrices/averaging.hpp"
#include "ops/polsar/series/series_output.hpp"
#include "ops/polsar/series/stored_dates.hpp"

namespace gpuproc::polsar {

/// Queues pieces of work that are independent, and each too small for all of a CPU's threads. A CPU
/// runs up to `count` of them at once, and a GPU one after another.
struct Workers {
  Device* device;
  int count;

  /// Calls queue(piece, worker, stream). Pieces of one worker never run at once.
  void for_each(Index pieces, Stream& stream,
                const std::function<void(Index, int, Stream&)>& queue) const;
};

/// The row pass of an operation on a series. Each date has a computation of its own, which reads
/// and averages it. A step takes as many dates as the tiling is deep, and leaves their planes in a
/// stack on the device. Once a batch is complete, the operation's kernels work on that stack.
class SeriesComputation : public Computation {
 public:
  [[nodiscard]] Layout layout() const final { return layout_; }
  [[nodiscard]] Effort effort() const final;
  [[nodiscard]] Index depth() const final;
  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const final;
  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const final;
  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const final;

 protected:
  explicit SeriesComputation(const Scene& first);

  /// What the kernels of one batch work with.
  struct Chunk {
    Range rows;  ///< The chunk's rows of the output.
    StackedDates stack;
    SeriesResults results;
    const std::byte* tables;
    std::byte* scratch;  ///< It keeps its contents from one batch of the chunk to the next.
    std::byte* output;
    Workers workers;
  };

  /// The batches that make `rows` of the output, in order. The first is the largest. Rows that
  /// neighbouring chunks both need are read twice, so their dates must have no filter.
  [[nodiscard]] virtual std::vector<Batch> batches(Range rows) const {
    return {{{0, length_of(dates_)}, rows}};
  }
  /// The most rows that a batch has, wherever a chunk of so many `rows` starts.
  [[nodiscard]] virtual Index most_stacked_rows(Index rows) const { return rows; }
  [[nodiscard]] virtual Index scratch_bytes(Index /*rows*/, int /*workers*/) const { return 0; }
  /// What launch_batch() takes for one date of one output pixel, on a core of a CPU.
  [[nodiscard]] virtual double core_seconds_of_value() const { return 10e-9; }
  /// Constants that the kernels need on the device.
  [[nodiscard]] virtual std::span<const std::byte> tables() const { return {}; }
  virtual void launch_batch(const Chunk& chunk, Stream& stream) const = 0;

  std::vector<std::unique_ptr<Computation>> dates_;
  /// If set, a CPU may read the stack with this instead, in bands of rows. A chunk must then have a
  /// single batch.
  std::optional<StoredDates> stored_;
  Layout layout_;

 private:
  struct Bands;
  struct Memory;
  class Run;

  [[nodiscard]] Memory memory_for(Tiling tiling, Device& device) const;

  [[nodiscard]] bool works_in_bands(const Device& device) const;
  [[nodiscard]] Bands bands_for(Index rows, const Device& device) const;
  [[nodiscard]] Footprint footprint_of_bands(Index rows, const Device& device) const;
  [[nodiscard]] Index preferred_rows_of_bands(const Device& device) const;
  [[nodiscard]] StepReader start_bands(Index most_rows, const Device& device) const;

  int cores_;  // The number of cores that the job may use.
};

}  // namespace gpuproc::polsar
