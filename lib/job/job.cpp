#include "job/job.hpp"

#include "core/control_groups.hpp"
#include "core/version.hpp"
#include "device/trace.hpp"
#include "io/parts/part_file.hpp"
#include "io/parts/part_reader.hpp"
#include "job/earlier_jobs.hpp"
#include "job/followed_sink.hpp"
#include "job/outcome.hpp"
#include "job/publication.hpp"
#include "job/record.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc {
namespace {

using Assembly = Route::Assembly;

/// Readers of a view hold all its parts open, and most programs may open about this many files.
constexpr Index kUsuallyOpenable = 1000;

class Job final : public PassContext {
 public:
  Job(const Request& request, Session& session, const Callbacks& callbacks)
      : request_(request),
        options_(request.job),
        session_(session),
        callbacks_(callbacks),
        operation_(request.operation),
        task_(request.make_task()),
        format_(request.format(task_.get())),
        inputs_(counted_inputs(request), session.pool(), options_.reading) {
    request.refuse_conflicts(format_);
    for (const std::filesystem::path& file : request.spared) inputs_.spare(file);
    if (options_.max_memory) inputs_.limit_memory(*options_.max_memory);
  }

  Publish compute() {
    check_stop();
    refuse_input_as_output();
    const EarlierJobs earlier(request_, pool());
    open(earlier);
    publication_ = std::make_shared<Publication>(request_, route_, format_, inputs_, pool());
    earlier.remove_unfinished_parts(route_);
    if (route_.assembly != Assembly::none) {
      for (const PartSet& set : earlier.made_obsolete_by(route_)) {
        publication_->remove_afterwards(set, &inputs_);
      }
    }
    if (!route_.skipped.empty()) {
      log::info("skipped: {} exists", route_.skipped);
    } else if (options_.dry_run) {
      if (rows_) totals_ = row_pipelines().plan();
      pass_facts_["missing_disk_bytes"] = missing_room();
    } else {
      if (rows_) compute_rows();
      assemble();
    }
    const auto make_companions = [publication = publication_, operation = operation_,
                                  &pool = pool()] {
      publication->make_companions(operation, pool);
    };
    // A batch draws while its next files are computed, unless the two must share a limit.
    const bool draws_later = request_.in_batch && !options_.max_memory;
    if (!draws_later) make_companions();
    check_stop();
    const Outcome outcome{request_, route_, layout_, totals_, rows_.get(), pass_facts_};
    Report report = make_report(outcome, session_);
    report.axis_origins = inputs_.axis_origins();
    return [publication = publication_, report = std::move(report), news = describe_result(outcome),
            make_companions, draws_later] {
      if (draws_later) make_companions();
      const TraceRange trace("publish");
      publication->publish();
      if (!news.empty()) log::info("wrote {}", news);
      return report;
    };
  }

  [[nodiscard]] ThreadPool& pool() const override { return session_.pool(); }
  [[nodiscard]] Index max_memory() const override { return memory_or(256 * kMiB); }

  void run(const Computation& computation, Sink& sink) override {
    if (!rows_) session_.choose_device(computation.effort());
    Pipelines(computation, {}, options_, inputs_, session_)
        .run([&sink](const Pipelines::Turn& turn) { turn.fill(sink); }, progress());
  }

  void require_memory_for(const std::vector<const Computation*>& computations) override {
    const auto least = [this](const Computation* computation) {
      return minimum_budget(
          [&](Tiling tiling) { return computation->footprint(tiling, session_.device()); });
    };
    const Computation* largest = std::ranges::max(computations, {}, least);
    if (rows_ && least(rows_.get()) > least(largest)) largest = rows_.get();
    std::ignore = Pipelines(*largest, {}, options_, inputs_, session_);
  }

  [[nodiscard]] Buffer spare_gpu_memory(Index bytes) override {
    Device& device = session_.device();
    if (device.shares_host_memory() || options_.max_memory) return {};
    try {
      return bytes <= session_.usable_memory() / 2 ? device.allocate(bytes) : Buffer();
    } catch (const OutOfMemory&) {
      return {};  // Another process was quicker.
    }
  }

  [[nodiscard]] WrittenOutput& output() override {
    if (!written_) {
      if (!assembled_) throw InternalError("a pass before the rows asked for the output");
      written_ = publication_->draft().reopen();
      if (route_.assembly == Assembly::view) {
        written_ =
            reading_from_parts(std::move(written_), *route_.parts, layout_, max_memory(), pool());
      }
    }
    return *written_;
  }

  void for_each_part(const std::function<void(const Container&)>& visit) const override {
    for (Index part = 0; route_.parts && part < route_.parts->count; ++part) {
      visit(*open_hdf5(route_.parts->path(part), pool()));
    }
  }

  void check_stop() const override {
    if (callbacks_.stop_requested && callbacks_.stop_requested()) throw Stopped();
  }

 private:
  /// What a pass may hold in buffers of its own, which is `usual` if the job has no --max-memory.
  [[nodiscard]] Index memory_or(Index usual) const {
    const Index free = std::max(memory_left_in_control_groups() / 2 / session_.sharers(), kMiB);
    return std::min(options_.max_memory.value_or(usual), free);
  }

  /// Finds out what there is to do, and reads no more than that takes.
  void open(const EarlierJobs& earlier) {
    const TraceRange trace("open");
    if (const std::optional<Route> done = route_if_done(request_, format_, pool())) {
      route_ = *done;
      session_.choose_device({0});
      request_.is_merge() ? earlier.warn_of_unmerged_parts()
                          : warn_if_from_another_job(request_, format_, *task_, inputs_);
      return;
    }
    if (request_.is_merge() && earlier.last_had_published() && earlier.parts().empty()) {
      route_.skipped = request_.output.path;  // That was this merge --copy, which is now complete.
      return;
    }
    request_.is_merge() ? open_parts(earlier.parts()) : open_inputs();
    request_.name_complex_parts(layout_.attributes);
    refuse_input_as_output();  // By now the files that options and links name are known too.
    if (!options_.csv.empty()) table_of(operation_);
    if (!options_.png.empty()) require_something_to_draw();
    if (route_.assembly == Assembly::view && route_.parts->count > kUsuallyOpenable) {
      log::warning(
          "readers of {} open {} files at once; raise their ulimit -n, or use merge --copy",
          request_.output.path.string(), route_.parts->count);
    }
  }

  void open_inputs() {
    rows_ = task_->open(inputs_);
    layout_ = rows_->layout();
    for (const Pass& pass : task_->passes()) {
      if (!options_.shard || pass.when != Pass::When::after_rows || !pass.needs_input) continue;
      throw UsageError(
          About{"shard"},
          "--shard: the pass '{}' of {} needs all rows and the input, which merge does "
          "not have; use --parts",
          pass.name, operation_->name);
    }
    const OptionRecord record(*task_, request_);
    route_ = route_to_compute(
        request_, [&] { return record.job_hash(operation_->name, layout_, inputs_); }, pool());
    for (const Index part : route_.to_compute.wanted) {
      if (route_.parts) inputs_.refuse_as_output(route_.parts->path(part));
    }
    Effort effort = rows_->effort();
    effort.core_seconds *=
        static_cast<double>(std::max<Index>(1, length_of(route_.to_compute.wanted))) /
        static_cast<double>(route_.to_compute.count);
    session_.choose_device(effort);
    record.sign(layout_, request_);
  }

  void open_parts(const std::vector<FoundParts>& jobs) {
    route_ = route_to_merge(request_, jobs, pool());
    const PartSet& set = *route_.parts;
    for (Index part = 0; part < set.count; ++part) inputs_.note_file(set.path(part));
    layout_ = read_whole_layout(set, pool());
    operation_ = maker_of(layout_.attributes);
    if (operation_ == nullptr) {
      throw InputError("{} is from the command '{}', which gpuproc {} does not have",
                       set.path(0).string(), text_in(layout_.attributes, "command").value_or(""),
                       version());
    }
  }

  /// A job may be told to keep only its table.
  void require_something_to_draw() const {
    const auto is_kept = [this](const plot::Picture& picture) {
      return std::ranges::count(layout_.datasets, picture.needs.front(), &Dataset::name) > 0;
    };
    if (!operation_->table || std::ranges::any_of(operation_->pictures.pictures, is_kept)) return;
    throw UsageError(About{"png"}, "--png: this job keeps no array to draw");
  }

  void refuse_input_as_output() const {
    if (!request_.output.in_memory()) inputs_.refuse_as_output(request_.output.path);
  }

  /// For a dry run; a real one finds out as it creates each file. A full disk is no failure here,
  /// since a dry run is how one learns how much room to make.
  [[nodiscard]] Index missing_room() const {
    const bool copies = rows_ || route_.assembly == Assembly::copy;
    if (request_.output.in_memory() || !copies) return 0;
    const bool in_parts = rows_ && route_.parts;
    if (in_parts && options_.writing.gzip_level) return 0;
    const Index bytes = in_parts ? output_bytes(request_, route_, layout_)
                                 : least_bytes(format_, layout_, options_.writing);
    const Index files = in_parts ? std::max<Index>(1, length_of(route_.to_compute.wanted)) : 1;
    require_room(request_.output.path, 0, bytes / files);
    try {
      require_room(request_.output.path, bytes, 0);
      return 0;
    } catch (const OutputError& error) {
      log::warning("{}; the job itself would be refused", error.what());
      std::error_code unknown;
      const auto disk = std::filesystem::space(request_.output.path.parent_path() / ".", unknown);
      return std::max<Index>(1, bytes - static_cast<Index>(disk.available));
    }
  }

  [[nodiscard]] Progress progress() const {
    return [this](double fraction) {
      check_stop();
      if (callbacks_.progress) callbacks_.progress(fraction);
    };
  }

  [[nodiscard]] Pipelines row_pipelines() {
    return {*rows_, route_.to_compute, options_, inputs_, session_};
  }

  void compute_rows() {
    // The device starts meanwhile, and nothing waits for it before it is needed.
    if (!route_.parts) inputs_.prefetch();
    run_passes(Pass::When::before_rows);
    layout_.attributes["device"] = session_.device().name();
    const TraceRange trace("rows");
    Pipelines pipelines = row_pipelines();
    if (options_.max_memory && &format_ == &formats::kGeoTiff)
      pipelines.free_buffers_before_closing();
    totals_ = pipelines.run(
        [&](const Pipelines::Turn& turn) { write_share(turn, pipelines.count()); }, progress());
    log::debug("busy: reading {:.3f} s, computing {:.3f} s, writing {:.3f} s", totals_.seconds.read,
               totals_.seconds.compute, totals_.seconds.write);
  }

  /// Into OUT, or into a part of its own.
  void write_share(const Pipelines::Turn& turn, int sharers) const {
    const auto memory_left = [&] {
      const Index usual = std::max<Index>(4, pool().threads()) * 64 * kMiB;
      return std::min(memory_or(usual) / sharers, std::max(turn.memory_left(), kMiB));
    };
    const std::unique_ptr<Follower> follower =
        task_->follow({turn.rows, session_.device(), memory_left, [this] { check_stop(); },
                       options_.max_memory.has_value()});
    const auto fill = [&](Sink& sink) {
      FollowedSink followed(sink, follower.get());
      turn.fill(followed);
    };
    std::optional<StagedPath> part;
    if (route_.parts) {
      part.emplace(route_.parts->path(turn.share), PublishOptions{.overwrite = true,
                                                                  .sync = !options_.no_sync,
                                                                  .part_of = request_.output.path});
      Layout marked = layout_;
      if (!options_.shard) marked.attributes[kPartOfWholeJob] = Index{1};
      fill(*create_part(*part, marked, *route_.parts, turn.share, options_.writing, pool()));
    } else {
      fill(*publication_->draft().create(layout_));
    }
    if (follower) {
      const TraceRange trace("follow");
      follower->finish(
          *(part ? reopen_hdf5(*part, options_.writing, pool()) : publication_->draft().reopen()));
    }
    if (!part) return;
    inputs_.verify_unchanged();
    publication_->publish_part(*part);
  }

  /// Completes OUT once all rows exist, in it or in the parts.
  void assemble() {
    if (route_.assembly == Assembly::none) return;
    if (route_.assembly == Assembly::view) {
      write_virtual(publication_->draft().staged(), layout_, *route_.parts);
    }
    if (route_.assembly == Assembly::copy) {
      const std::unique_ptr<Sink> sink = publication_->draft().create(layout_);
      copy_parts(*route_.parts, layout_, *sink, max_memory(), pool(), [this] { check_stop(); });
      sink->close();
      if (!options_.keep_parts) publication_->remove_afterwards(*route_.parts);
    }
    assembled_ = true;
    if (request_.is_merge()) {
      task_ = operation_->make_task();
      restore_options(*task_, output());
      refuse_passes_without_input();
    }
    run_passes(Pass::When::after_rows);
    written_.reset();
    inputs_.verify_unchanged();
    if (options_.max_memory && publication_->has_companions()) session_.release_buffers();
  }

  /// Such a job refuses --shard, but may have left parts by --parts.
  void refuse_passes_without_input() const {
    for (const Pass& pass : task_->passes()) {
      if (pass.when != Pass::When::after_rows || !pass.needs_input) continue;
      throw UsageError(
          "the pass '{}' of {} needs the input, which merge does not have; for one file, run {} "
          "without --parts",
          pass.name, operation_->name, operation_->name);
    }
  }

  void run_passes(Pass::When when) {
    for (const Pass& pass : task_->passes()) {
      if (pass.when != when || (when == Pass::When::after_rows && request_.rows_only)) continue;
      check_stop();
      if (options_.max_memory) session_.release_buffers();  // The pass may use all of it.
      const TraceRange trace(pass.name);
      pass_facts_.merge(pass.run(*this));
    }
  }

  const Request& request_;
  const JobOptions& options_;
  Session& session_;
  const Callbacks& callbacks_;
  const Operation* operation_;
  std::unique_ptr<Task> task_;
  const Format& format_;
  Inputs inputs_;
  std::unique_ptr<Computation> rows_;  ///< The row pass; null in a merge, and if OUT is complete.
  Layout layout_;
  Route route_;
  std::shared_ptr<Publication> publication_;
  bool assembled_ = false;
  std::unique_ptr<WrittenOutput> written_;
  Totals totals_;
  Attributes pass_facts_;
};

}  // namespace

const std::vector<Place>& counted_inputs(const Request& request) {
  using enum Operation::InputCount;
  const Operation::InputCount wanted = request.is_merge() ? none : request.operation->inputs;
  const Index count = length_of(request.inputs);
  if (wanted == several ? count >= 1 : count == (wanted == one ? 1 : 0)) return request.inputs;
  throw UsageError("{} takes {}, not {}", request.command(),
                   wanted == none  ? "no input"
                   : wanted == one ? "one input"
                                   : "one or more inputs",
                   count);
}

Publish compute_job(const Request& request, Session& session, const Callbacks& callbacks) {
  return Job(request, session, callbacks).compute();
}

}  // namespace gpuproc
