#include "apps/gpuproc/lanes.hpp"

#include "apps/gpuproc/progress_bar.hpp"
#include "core/error.hpp"

namespace gpuproc {
namespace {

/// Writers mostly wait for the disk, so a few are worth having on any number of CPUs.
constexpr int kFewLanes = 4;

/// The lanes' common progress, and their first failure.
class Tracker {
 public:
  Tracker(Index runs, bool shown) : fractions_(runs) {
    if (shown) bar_.emplace();
  }

  /// Throws once any run has failed, which stops the calling pipeline.
  void advance(Index run, double fraction) {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    total_ += fraction - std::exchange(fractions_[run], fraction);
    if (bar_) bar_->show(std::min(1.0, total_ / static_cast<double>(fractions_.size())));
  }

  [[noreturn]] void fail() {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::vector<double> fractions_;
  double total_ = 0;
  std::optional<ProgressBar> bar_;
  std::exception_ptr failure_;
};

}  // namespace

Lanes::Lanes(const Operation& operation, Inputs& inputs, Engine& engine, const JobOptions& options,
             std::vector<Index> parts, Index part_count)
    : operation_(operation),
      engine_(engine),
      options_(options),
      parts_(std::move(parts)),
      part_count_(part_count),
      rows_(operation.layout().rows) {
  Device& device = engine.device();
  const Index least = std::max<Index>(
      1, minimum_budget([&](Tiling tiling) { return operation.footprint(tiling, device); }));
  const std::optional<Index> cap = options.run.max_memory;
  const Index wanted =
      std::clamp<Index>(std::min({length_of(parts_), rows_, cap.value_or(kHuge) / least}), 1,
                        std::max(engine.pool().threads(), kFewLanes));
  // The caches take up to half of what they are offered, and must leave room for one row.
  std::optional<Index> offered;
  if (cap) offered = std::min(*cap, 2 * std::clamp<Index>(*cap - least, 0, kHuge));
  cache_bytes_ = inputs.reserve_caches(offered, static_cast<int>(wanted));
  // A share of the free memory is a courtesy to other jobs, and no reason to fail.
  const Index budget =
      std::min(cap ? *cap - cache_bytes_ : kHuge - 1, std::max(engine.usable_memory(), least));
  count_ = static_cast<int>(std::clamp<Index>(budget / least, 1, wanted));
  budget_ = budget / count_;
}

RunOptions Lanes::options_for(Index part) const {
  RunOptions run = options_.run;
  run.max_memory = budget_;
  run.rows = share({0, rows_}, part_count_, part);
  if (run.chunking.count) {
    run.chunking.count =
        std::max<Index>(1, share({0, *run.chunking.count}, part_count_, part).size());
  }
  return run;
}

Totals Lanes::sum(const std::vector<RunReport>& reports) const {
  Totals totals;
  Index lane_bytes = 0;
  for (const RunReport& report : reports) {
    if (report.plan.rows.empty()) continue;
    totals.chunk_count += report.plan.chunk_count;
    totals.chunk_rows = std::max(totals.chunk_rows, report.plan.tiling.rows);
    lane_bytes = std::max(lane_bytes, report.plan.working_bytes());
    totals.seconds.read += report.seconds.read;
    totals.seconds.compute += report.seconds.compute;
    totals.seconds.write += report.seconds.write;
  }
  totals.working_bytes = count_ * lane_bytes + cache_bytes_;
  return totals;
}

Totals Lanes::plan() const {
  Workspace& workspace = engine_.workspaces(count_, budget_).front();
  std::vector<RunReport> reports;
  for (const Index part : parts_) {
    const RunOptions run = options_for(part);
    if (!run.rows->empty()) reports.push_back({plan_operation(operation_, workspace, run)});
  }
  return sum(reports);
}

Totals Lanes::run(const std::function<void(Index, const Fill&)>& write) const {
  std::deque<Workspace>& workspaces = engine_.workspaces(count_, budget_);
  std::vector<RunReport> reports(parts_.size());
  Tracker tracker(length_of(parts_), !options_.in_batch);
  ThreadPool(count_).for_each_on_lanes(length_of(parts_), count_, [&](Index i, int lane) {
    RunOptions run = options_for(parts_[i]);
    run.progress = [&tracker, i](double fraction) { tracker.advance(i, fraction); };
    try {
      write(parts_[i], [&](Sink& sink) {
        if (!run.rows->empty()) reports[i] = run_operation(operation_, workspaces[lane], sink, run);
        sink.close();
      });
    } catch (...) {
      tracker.fail();
    }
  });
  return sum(reports);
}

}  // namespace gpuproc
