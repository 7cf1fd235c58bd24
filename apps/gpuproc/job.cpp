#include "apps/gpuproc/job.hpp"

#include <chrono>

#include "apps/gpuproc/delivery.hpp"
#include "apps/gpuproc/job_parts.hpp"
#include "apps/gpuproc/job_report.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

bool output_exists(const Job& job) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  const std::string& path = job.options.output;
  if (!job.processor->writes_directory()) return fs::is_regular_file(path, unknown);
  return fs::is_directory(path, unknown) && !fs::is_empty(path, unknown);
}

/// A job that writes parts looks behind OUT, so that it can compute those that were lost.
bool is_done(const Job& job, ThreadPool& pool) {
  if (!output_exists(job)) return false;
  if (!job.options.parts && !job.options.shard) return true;
  const std::optional<PartSet> set = parts_behind(job.options.output, pool);
  return !set || faulty_parts(*set, pool).empty();
}

Finish compute_whole(const Job& job, const Operation& operation, Inputs& inputs, Engine& engine) {
  const JobOptions& options = job.options;
  const bool directory = job.processor->writes_directory();
  if (options.dry_run) {
    Delivery::check(*job.command, options, inputs, directory);
    const Layout layout = operation.layout();
    return finished(report_dry_run(job, operation, engine.device(),
                                   Lanes(operation, inputs, engine, options).plan(),
                                   layout.bytes() + layout.final_pass_bytes));
  }
  const auto delivery = std::make_shared<Delivery>(*job.command, options, inputs, directory);
  inputs.prefetch();
  const Layout layout = stamped_layout(job, operation, engine.device());
  const Totals totals =
      Lanes(operation, inputs, engine, options).run([&](Index /*part*/, const Lanes::Fill& fill) {
        fill(*job.processor->create_output(delivery->staged(), layout, options.write,
                                           engine.pool()));
      });
  inputs.verify_unchanged();
  log::debug("busy: reading {:.3f} s, computing {:.3f} s, writing {:.3f} s", totals.seconds.read,
             totals.seconds.compute, totals.seconds.write);

  const Index bytes = layout.bytes() + layout.final_pass_bytes;
  Json::Object report = report_of("ok", job, engine.device(), totals, bytes);
  append(report, operation.summary());
  if (options.run.max_memory && delivery->needs_memory()) engine.release();
  append(report, delivery->complete(engine.pool()));
  return [delivery, report, bytes, totals, output = options.output] {
    delivery->publish();
    log::info("wrote {} ({}, {} chunks)", output, format_size(bytes), totals.chunk_count);
    return report;
  };
}

Finish compute_untimed(const Job& job, Engine& engine) {
  const JobOptions& options = job.options;
  Inputs inputs(options.input, engine.pool(), options.read);
  refuse_input_as_output(inputs, options.output);
  if (options.skip_existing && is_done(job, engine.pool())) {
    if (!options.dry_run) StagedPath::remove_leftovers(options.output);
    Companions::supply_missing(*job.command, options, inputs);
    return finished(report_skipped(job, engine.device(), options.output));
  }
  const std::unique_ptr<Operation> operation = job.processor->open(inputs);
  refuse_input_as_output(inputs, options.output);
  if (options.shard) return compute_shard(job, *operation, inputs, engine);
  if (options.parts) return compute_parts(job, *operation, inputs, engine);
  return compute_whole(job, *operation, inputs, engine);
}

void refuse_conflicts(const Job& job) {
  const JobOptions& options = job.options;
  if (options.overwrite && options.skip_existing) {
    throw UsageError("--overwrite excludes --skip-existing");
  }
  const bool sharded = options.shard && !options.in_batch;
  if ((sharded || options.parts) && job.processor->writes_directory()) {
    throw UsageError(
        "{} writes HDF5, not a PolSARpro directory, whose planes are separate files already; "
        "leave out one of the two",
        sharded ? "--shard" : "--parts");
  }
  if (options.every_gpu && !options.in_batch) {
    throw UsageError("--device cuda:all is for batch; --shard spreads one job over the GPUs");
  }
  if (!sharded) return;
  if (options.shard->count > kMostParts) {
    throw UsageError("--shard: the limit is {} parts", kMostParts);
  }
  if (options.parts && options.parts != options.shard->count) {
    throw UsageError("--shard K/N computes one of N parts, which --parts {} contradicts",
                     *options.parts);
  }
  if (!options.csv.empty() || !options.png.empty()) {
    throw UsageError("--csv and --png need the whole output; pass them to gpuproc merge");
  }
}

/// A processor for an operation that is already made.
class ReadyMade final : public Processor {
 public:
  explicit ReadyMade(std::unique_ptr<Operation> operation) : operation_(std::move(operation)) {}
  void declare(Arguments& /*arguments*/) override {}
  std::unique_ptr<Operation> open(Inputs& /*inputs*/) override { return std::move(operation_); }

 private:
  std::unique_ptr<Operation> operation_;
};

}  // namespace

std::optional<Job> parse_job(const Command& command, const std::vector<std::string>& words,
                             JobOptions preset) {
  Job job{&command, command.processor(), std::move(preset)};
  Arguments arguments(command.name, command.summary, command.example);
  job.processor->declare(arguments);
  const Index own_options = arguments.declared();
  job.options.declare(arguments);
  job.options.declare_companions(arguments, command.write_csv != nullptr);
  if (!arguments.parse(words)) return std::nullopt;
  job.settings = arguments.given(own_options);
  refuse_conflicts(job);
  return job;
}

Finish compute_job(const Job& job, Engine& engine) {
  const auto start = std::chrono::steady_clock::now();
  return [start, finish = compute_untimed(job, engine)] {
    Json::Object report = finish();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    report.push_back({"seconds", elapsed.count()});
    return report;
  };
}

void run_single_job(const Job& job) {
  const JobOptions& options = job.options;
  options.set_log_level();
  // Never destroyed: the process is about to end, and the system frees it all faster.
  static std::optional<Engine>& engine = *new std::optional<Engine>();
  const Json report =
      compute_job(job, engine.emplace(options.device, options.threads, options.gpu_turn()))();
  if (options.json) print_line(report.text());
}

void run_generator(const std::string& command, std::unique_ptr<Operation> operation,
                   JobOptions options) {
  const Command named{.name = command};
  options.device = {Backend::cpu};
  run_single_job({&named, std::make_unique<ReadyMade>(std::move(operation)), std::move(options)});
}

}  // namespace gpuproc
