#include "ops/polsar/series/series_computation.hpp"

#include <algorithm>

#include "io/read/read_context.hpp"

namespace gpuproc::polsar {

void Workers::for_each(Index pieces, Stream& stream,
                       const std::function<void(Index, int, Stream&)>& queue) const {
  // A stream of the host has done its work when the call returns.
  device->pool().for_each_on_workers(pieces, count, [&](Index piece, int worker) {
    worker == 0 ? queue(piece, 0, stream) : queue(piece, worker, *device->make_stream());
  });
}

struct SeriesComputation::Memory {
  Footprint of_date;  ///< The most that any date needs.
  Field<std::byte, 2> inputs;
  Field<std::byte> tables;    ///< This and the rest are resident.
  Field<std::byte, 2> stack;  ///< The output buffer of each date of a batch.
  Field<std::byte, 2> rings;  ///< Each date's own resident memory.
  Field<std::byte> scratch;
  Index resident_bytes = 0;
  Workers workers{};
};

/// Hands out a chunk's steps: one for the tables if there are any, and then those of each batch.
class SeriesComputation::Run {
 public:
  Run(const SeriesComputation& series, Tiling tiling, Device& device)
      : series_(&series),
        device_(&device),
        memory_(series.memory_for(tiling, device)),
        date_tiling_{series.most_stacked_rows(tiling.rows), 1},
        depth_(tiling.depth),
        date_layout_(series.dates_.front()->layout()),
        readers_(series.dates_.size()),
        read_up_to_(series.dates_.size(), kHuge) {}

  Step operator()(Range rows, Index step, std::byte* input) {
    if (step == 0) plan(rows);
    const Index before = series_->tables().empty() ? 0 : 1;
    if (step < before) return bring_tables(input);
    // A filter's first chunk takes several steps for each date, which only reading it tells.
    const Index turn = step - before;
    const Group& group = groups_[turn / steps_of_date_];
    const std::vector<Step> own = read(group, turn % steps_of_date_, input);
    steps_of_date_ = own.front().steps_in_chunk;
    const Index steps = before + length_of(groups_) * steps_of_date_;
    const bool ends_batch =
        group.dates.end == group.batch.dates.end && (turn + 1) % steps_of_date_ == 0;
    const SeriesResults results(series_->layout_, rows);
    const auto compute = [=, series = series_, room = memory_,
                          planes = MatrixResults(date_layout_, group.batch.rows).fields](
                             const StepMemory& memory, Stream& stream) {
      const View<std::byte, 2> stack = room.stack.in(memory.resident);
      room.workers.for_each(
          group.dates.size(), stream, [&](Index i, int /*worker*/, Stream& queue) {
            const Index date = group.dates.begin + i;
            const StepMemory of_date{
                room.inputs.in(memory.input)[i], stack[date - group.batch.dates.begin],
                room.rings.in(memory.resident)[date], room.inputs.in(memory.staging)[i]};
            if (own[i].prepare) own[i].prepare(of_date, queue);
            own[i].compute(of_date, queue);
          });
      if (!ends_batch) return;
      const StackedDates dates{group.batch, planes.front().in(stack.data),
                               stack.stride() / Index{sizeof(float)},
                               planes.size() > 1 ? floats_between(planes[0], planes[1]) : 0};
      series->launch_batch({rows, dates, results, room.tables.in(memory.resident),
                            room.scratch.in(memory.resident), memory.output, room.workers},
                           stream);
    };
    return {uploaded_bytes(own), compute,
            step + 1 == steps ? results.blocks() : std::vector<FinishedBlock>(), steps};
  }

 private:
  /// The dates of one step.
  struct Group {
    Batch batch;
    Range dates;
  };

  void plan(Range rows) {
    groups_.clear();
    steps_of_date_ = 1;
    for (const Batch& batch : series_->batches(rows)) {
      for (Index i = 0; i < divide_up(batch.dates.size(), depth_); ++i)
        groups_.push_back({batch, piece(batch.dates, depth_, i)});
    }
  }

  Step bring_tables(std::byte* input) const {
    std::ranges::copy(series_->tables(), input);
    const auto keep = [room = memory_.tables](const StepMemory& memory, Stream& stream) {
      stream.copy(room.in(memory.resident).data, memory.input, room.size());
    };
    return {memory_.tables.size(), keep, {}, 1 + length_of(groups_)};
  }

  std::vector<Step> read(const Group& group, Index step, std::byte* input) {
    const Range rows = group.batch.rows;
    std::vector<Step> own(group.dates.size());
    device_->pool().for_each(group.dates.size(), [&](Index i) {
      const Index date = group.dates.begin + i;
      // A date's reader only goes forward.
      if (step == 0 && rows.begin < read_up_to_[date])
        readers_[date] = series_->dates_[date]->start(date_tiling_, *device_);
      read_up_to_[date] = rows.end;
      own[i] = readers_[date](rows, step, memory_.inputs.in(input)[i]);
    });
    return own;
  }

  [[nodiscard]] Index uploaded_bytes(const std::vector<Step>& own) const {
    Index bytes = 0;
    for (Index i = 0; i < length_of(own); ++i) {
      if (own[i].input_bytes > 0) bytes = i * memory_.inputs.shape[1] + own[i].input_bytes;
    }
    return bytes;
  }

  const SeriesComputation* series_;
  Device* device_;
  Memory memory_;
  Tiling date_tiling_;
  Index depth_;
  Layout date_layout_;
  std::vector<StepReader> readers_;
  std::vector<Index> read_up_to_;
  std::vector<Group> groups_;
  Index steps_of_date_ = 1;
};

SeriesComputation::SeriesComputation(const Scene& first)
    : cores_(first.context ? std::min(first.context->pool.threads(), usable_cpus()) : 1) {}

Effort SeriesComputation::effort() const {
  constexpr double kWrittenBytesInSecond = 4.5e9;
  // Some arithmetic always counts, since an output in memory takes less time than a file.
  constexpr double kLeastShare = 0.1;
  const auto pixels = static_cast<double>(layout_.rows * layout_.axis("column").size);
  const double to_stack = stored_ ? 0 : dates_.front()->effort().core_seconds;
  const double all =
      (to_stack + pixels * core_seconds_of_value()) * static_cast<double>(dates_.size());
  // What the other cores compute while one writes would end no sooner on a GPU.
  const double hidden = static_cast<double>(layout_.bytes()) / kWrittenBytesInSecond * (cores_ - 1);
  return {std::max(all - hidden, kLeastShare * all)};
}

Index SeriesComputation::depth() const { return batches({0, 1}).front().dates.size(); }

SeriesComputation::Memory SeriesComputation::memory_for(Tiling tiling, Device& device) const {
  Memory memory;
  Footprint& most = memory.of_date;
  for (const auto& date : dates_) {
    const Footprint own = date->footprint({most_stacked_rows(tiling.rows), 1}, device);
    most = {std::max(most.input, own.input), std::max(most.output, own.output),
            std::max(most.resident, own.resident)};
  }
  memory.inputs = Packing().add<std::byte>(tiling.depth, round_up(most.input, 128));
  Packing packing;
  memory.tables = packing.add<std::byte>(length_of(tables()));
  // An odd number of cache lines, so that the dates do not all fall in one cache set.
  memory.stack = packing.add<std::byte>(depth(), round_up(most.output, 128) | 128);
  memory.rings = packing.add<std::byte>(length_of(dates_), round_up(most.resident, 128));
  const Index threads = device.shares_host_memory() ? device.pool().threads() : 1;
  memory.workers = {&device, static_cast<int>(std::min(threads, tiling.depth))};
  memory.scratch = packing.add<std::byte>(scratch_bytes(tiling.rows, memory.workers.count));
  memory.resident_bytes = packing.bytes();
  return memory;
}

Footprint SeriesComputation::footprint(Tiling tiling, Device& device) const {
  if (works_in_bands(device)) return footprint_of_bands(tiling.rows, device);
  const Memory memory = memory_for(tiling, device);
  return {std::max(memory.inputs.size(), memory.tables.size()),
          SeriesResults(layout_, {0, tiling.rows}).bytes(), memory.resident_bytes};
}

Tiling SeriesComputation::preferred_tiling(Device& device, Index /*budget*/) const {
  if (works_in_bands(device)) return {preferred_rows_of_bands(device), depth()};
  constexpr Index kStepBytes = 32 * kMiB;
  constexpr Index kLeastOfDate = 512 * kKiB;
  const auto bytes_of_date = [&](Index rows) {
    const Footprint own = dates_.front()->footprint({most_stacked_rows(rows), 1}, device);
    return std::max(own.input, own.output);
  };
  const Index of_date = std::max(kStepBytes / depth(), kLeastOfDate);
  const Index fitting =
      largest_fitting(layout_.rows, [&](Index rows) { return bytes_of_date(rows) <= of_date; });
  // Rows that are read twice should be few among the others, as far as memory is modest.
  const Index of_row = most_stacked_rows(2) - most_stacked_rows(1);
  const Index for_margins =
      largest_fitting(of_row > 0 ? 6 * (most_stacked_rows(1) / of_row - 1) : layout_.rows,
                      [&](Index rows) { return bytes_of_date(rows) <= 512 * kMiB / depth(); });
  const Index rows = std::clamp<Index>(std::max(fitting, for_margins), 1, layout_.rows);
  const Index steps = divide_up(capped_product(bytes_of_date(rows), depth()), 2 * kStepBytes);
  return {rows, divide_up(depth(), steps)};
}

StepReader SeriesComputation::start(Tiling tiling, Device& device) const {
  if (works_in_bands(device)) return start_bands(tiling.rows, device);
  return Run(*this, tiling, device);
}

}  // namespace gpuproc::polsar
