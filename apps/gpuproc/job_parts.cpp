#include "apps/gpuproc/job_parts.hpp"

#include <sys/resource.h>

#include "apps/gpuproc/delivery.hpp"
#include "apps/gpuproc/job_hash.hpp"
#include "apps/gpuproc/job_report.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/part_file.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

/// Some parts of a job. Each is published when it is complete, so that a killed job can resume; a
/// job that fails takes back those that it added.
class PartWriter {
 public:
  PartWriter(PartSet set, std::vector<Index> parts)
      : set_(std::move(set)), parts_(std::move(parts)) {}
  PartWriter(const PartWriter&) = delete;
  PartWriter& operator=(const PartWriter&) = delete;
  ~PartWriter() {
    std::error_code ignored;
    for (const fs::path& path : added_) fs::remove(path, ignored);
  }

  /// Returns the job's report; a dry run only plans.
  Json::Object write(const Job& job, const Operation& operation, Inputs& inputs, Engine& engine) {
    for (const Index part : parts_) refuse_input_as_output(inputs, set_.path(part).string());
    const Lanes lanes(operation, inputs, engine, job.options, parts_, set_.count);
    const Layout layout = stamped_layout(job, operation, engine.device());
    Index bytes = job.options.shard ? 0 : layout.final_pass_bytes;
    for (const Index part : parts_) bytes += bytes_in_part(layout, set_, part);
    Json::Object report;
    if (job.options.dry_run) {
      report = report_dry_run(job, operation, engine.device(), lanes.plan(), bytes);
    } else {
      const Totals totals = lanes.run([&](Index part, const Lanes::Fill& fill) {
        StagedPath staged(set_.path(part), {.overwrite = true, .sync = !job.options.no_sync});
        fill(*create_part(staged, layout, set_, part, job.options.write, engine.pool()));
        inputs.verify_unchanged();
        publish(staged);
      });
      report = report_of("ok", job, engine.device(), totals, bytes);
      append(report, operation.summary());
    }
    append(report, {{"job_hash", set_.hash},
                    {"part_count", set_.count},
                    {"parts_computed", length_of(parts_)}});
    return report;
  }

  void commit() { added_.clear(); }

 private:
  void publish(StagedPath& staged) {
    std::error_code unknown;
    const bool existed = fs::exists(staged.target(), unknown);
    staged.publish();
    const std::scoped_lock lock(mutex_);
    if (!existed) added_.push_back(staged.target());
  }

  PartSet set_;
  std::vector<Index> parts_;
  std::mutex mutex_;
  std::vector<fs::path> added_;
};

std::vector<Index> parts_to_compute(const PartSet& set, bool resume, ThreadPool& pool) {
  std::vector<Index> parts;
  for (Index part = 0; part < set.count; ++part) {
    if (!resume || fault_of(set, part, pool)) parts.push_back(part);
  }
  return parts;
}

/// True if OUT is virtual over `set`, and may have its lost parts computed again.
bool is_to_be_mended(const JobOptions& options, const PartSet& set, ThreadPool& pool) {
  const std::optional<PartSet> earlier = parts_behind(options.output, pool);
  if (earlier && earlier != set && options.skip_existing) {
    throw OutputError(
        "{} lacks parts, but is from a job with other inputs or options, or another number of "
        "parts ({}); pass --overwrite",
        options.output, earlier->count);
  }
  return earlier == set && (options.skip_existing || options.shard);
}

}  // namespace

void make_room_for_parts(const PartSet& set) {
  constexpr Index kUsuallyOpenable = 1000;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  if (set.count > kUsuallyOpenable) {
    log::warning("readers of {} open {} files at once; raise their ulimit -n, or use merge --copy",
                 set.output.string(), set.count);
  }
}

Finish compute_parts(const Job& job, const Operation& operation, Inputs& inputs, Engine& engine) {
  const JobOptions& options = job.options;
  const PartSet set{options.output, job_hash(job, operation.layout(), inputs), *options.parts};
  const bool mend = is_to_be_mended(options, set, engine.pool());
  const auto writer = std::make_shared<PartWriter>(
      set, parts_to_compute(set, options.skip_existing, engine.pool()));
  make_room_for_parts(set);
  if (mend || options.dry_run) {
    if (!mend) Delivery::check(*job.command, options, inputs);
    Json::Object report = writer->write(job, operation, inputs, engine);
    writer->commit();
    Companions::supply_missing(*job.command, options, inputs);
    if (!options.dry_run) log::info("wrote the parts that {} lacked", options.output);
    return finished(std::move(report));
  }

  const auto delivery = std::make_shared<Delivery>(*job.command, options, inputs);
  Json::Object report = writer->write(job, operation, inputs, engine);
  const Layout layout = stamped_layout(job, operation, engine.device());
  delivery->write_view(layout, set);
  if (options.run.max_memory && delivery->needs_memory()) engine.release();
  append(report, delivery->complete(engine.pool()));
  // Parts of jobs that never finished. A batch would list its folder once for every file.
  if (!options.in_batch) {
    for (const FoundParts& found : find_parts(set.output)) {
      if (found.set != set) delivery->retire(found.set, &inputs);
    }
  }
  return [delivery, writer, report, set, bytes = layout.bytes()] {
    writer->commit();  // Publishing can fail after the rename, and OUT must then have its parts.
    delivery->publish();
    log::info("wrote {} ({}, {} parts)", set.output.string(), format_size(bytes), set.count);
    return report;
  };
}

Finish compute_shard(const Job& job, const Operation& operation, Inputs& inputs, Engine& engine) {
  const JobOptions& options = job.options;
  const Index part = options.shard->index;
  const PartSet set{options.output, job_hash(job, operation.layout(), inputs),
                    options.shard->count};
  const std::string path = set.path(part).string();
  if (!is_to_be_mended(options, set, engine.pool())) {
    StagedPath::check_target(options.output, options.publishing());
  }
  Json::Object report;
  if (options.skip_existing && !fault_of(set, part, engine.pool())) {
    report = report_skipped(job, engine.device(), path);
  } else {
    StagedPath::check_target(path, {.overwrite = options.overwrite || options.skip_existing});
    PartWriter writer(set, {part});
    report = writer.write(job, operation, inputs, engine);
    writer.commit();
    if (!options.dry_run) log::info("wrote {}", path);
  }
  append(report, {{"part", part}, {"part_file", path}});
  return finished(std::move(report));
}

}  // namespace gpuproc
