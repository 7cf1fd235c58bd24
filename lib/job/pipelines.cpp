#include "job/pipelines.hpp"

#include "core/control_groups.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc {
namespace {

/// Writers mostly wait for the disk, so a few are worth having on any number of CPUs.
constexpr int kFewPipelines = 4;

/// What --max-memory leaves for buffers, of which the job needs at least `least`.
std::optional<Index> cap_on_buffers(std::optional<Index> max_memory, const Inputs& inputs,
                                    Index least) {
  const Index tables = inputs.table_bytes() - ReadContext::kFreeTableBytes;
  if (!max_memory || tables <= 0) return max_memory;
  if (*max_memory - tables >= least) return *max_memory - tables;
  throw DeviceError(About{"max-memory"},
                    "not enough memory for the lists of gates and pulses and for one row: {} is "
                    "available, and --max-memory {} would do",
                    format_size(*max_memory), format_size(tables + least));
}

/// The pipelines' common progress, and their first failure.
class Tracker {
 public:
  Tracker(Index runs, const Progress& progress) : fractions_(runs), progress_(progress) {}

  /// Throws once any run has failed, which stops the calling pipeline.
  void advance(Index run, double fraction) {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    total_ += fraction - std::exchange(fractions_[run], fraction);
    progress_(std::min(1.0, total_ / static_cast<double>(fractions_.size())));
  }

  [[noreturn]] void fail() {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::vector<double> fractions_;
  const Progress& progress_;
  double total_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

Pipelines::Pipelines(const Computation& computation, Shares shares, const JobOptions& options,
                     Inputs& inputs, Session& session)
    : computation_(computation),
      shares_(std::move(shares)),
      chunking_(options.chunking),
      session_(session),
      rows_{0, computation.layout().rows} {
  const auto all_rows = static_cast<double>(std::max<Index>(1, rows_.size()));
  rows_ = shares_.within.value_or(rows_);
  Device& device = session.device();
  const Index least = std::max<Index>(
      1, minimum_budget([&](Tiling tiling) { return computation.footprint(tiling, device); }));
  const std::optional<Index> cap = cap_on_buffers(options.max_memory, inputs, least);
  const Index wanted = std::clamp<Index>(
      std::min({length_of(shares_.wanted), rows_.size(), cap.value_or(kHuge) / least}), 1,
      std::max(session.pool().threads(), kFewPipelines));
  // The caches take up to half of what they are offered, and must leave room for one row.
  std::optional<Index> offered;
  if (cap) {
    offered = std::min({*cap, 2 * std::clamp<Index>(*cap - least, 0, kHuge),
                        memory_left_in_control_groups() / 2 / session.sharers()});
  }
  // Shares that are asked for singly come in any order, so the cache keeps both ends of the last.
  const int readers = shares_.within && !cap ? 2 : static_cast<int>(wanted);
  cache_bytes_ = inputs.reserve_caches(offered, readers, session.sharers(),
                                       static_cast<double>(rows_.size()) / all_rows);
  // A share of the free memory is a courtesy to other jobs, and no reason to fail.
  const Index usable = session.usable_memory();
  const Index free = usable - (device.shares_host_memory() ? cache_bytes_ : 0);
  const Index budget = std::min(cap ? *cap - cache_bytes_ : kHuge - 1, std::max(free, least));
  // Now, since creating the output can take long: an axis may have as many values as a row.
  require_budget(std::min(budget, usable * session.sharers()), least);
  count_ = static_cast<int>(std::clamp<Index>(budget / least, 1, wanted));
  budget_ = budget / count_;
}

RunOptions Pipelines::options_for(Index index) const {
  RunOptions run{.max_memory = budget_, .chunking = chunking_};
  run.rows = share(rows_, shares_.count, index);
  if (run.chunking.count) {
    run.chunking.count =
        std::max<Index>(1, share({0, *run.chunking.count}, shares_.count, index).size());
  }
  return run;
}

Totals Pipelines::sum(const std::vector<RunReport>& reports) const {
  Totals totals;
  Index largest_bytes = 0;
  for (const RunReport& report : reports) {
    if (report.plan.rows.empty()) continue;
    totals.chunk_count += report.plan.chunk_count;
    totals.chunk_rows = std::max(totals.chunk_rows, report.plan.tiling.rows);
    largest_bytes = std::max(largest_bytes, report.plan.working_bytes());
    totals.seconds.read += report.seconds.read;
    totals.seconds.compute += report.seconds.compute;
    totals.seconds.write += report.seconds.write;
  }
  totals.working_bytes = count_ * largest_bytes + cache_bytes_;
  return totals;
}

Totals Pipelines::plan() const {
  Workspace& workspace = session_.workspaces(count_, budget_).front();
  std::vector<RunReport> reports;
  for (const Index index : shares_.wanted) {
    const RunOptions run = options_for(index);
    if (!run.rows->empty()) reports.push_back({plan_computation(computation_, workspace, run)});
  }
  return sum(reports);
}

Totals Pipelines::run(const std::function<void(const Turn&)>& write,
                      const Progress& progress) const {
  std::deque<Workspace>& workspaces = session_.workspaces(count_, budget_);
  std::vector<RunReport> reports(shares_.wanted.size());
  Tracker tracker(length_of(shares_.wanted), progress);
  const auto take_turn = [&](Index i, int pipeline) {
    RunOptions run = options_for(shares_.wanted[i]);
    run.max_memory_is_free = i == 0;
    run.progress = [&tracker, i](double fraction) { tracker.advance(i, fraction); };
    const auto fill = [&](Sink& sink) {
      if (!run.rows->empty())
        reports[i] = run_computation(computation_, workspaces[pipeline], sink, run);
      if (frees_buffers_) workspaces[pipeline].release();
      sink.close();
    };
    const auto memory_left = [&] { return budget_ - workspaces[pipeline].bytes(); };
    try {
      write({shares_.wanted[i], *run.rows, fill, memory_left});
    } catch (...) {
      tracker.fail();
    }
  };
  ThreadPool(count_).for_each_on_workers(length_of(shares_.wanted), count_, take_turn);
  return sum(reports);
}

}  // namespace gpuproc
