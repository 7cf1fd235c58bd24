#include "apps/gpuproc/job.hpp"

#include <chrono>

#include "apps/gpuproc/companions.hpp"
#include "apps/gpuproc/progress_bar.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

constexpr Index kFormatVersion = 1;
constexpr Index kFinalPassMemory = 256 * kMiB;

bool output_exists(const Job& job) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  const std::string& path = job.options.output;
  if (!job.processor->writes_directory()) return fs::is_regular_file(path, unknown);
  return fs::is_directory(path, unknown) && !fs::is_empty(path, unknown);
}

Json::Object report_of(const char* status, const Job& job, const std::string& device,
                       const Plan& plan, Index output_bytes) {
  return {{"status", status},
          {"command", job.command->name},
          {"input", job.options.input},
          {"output", job.options.output},
          {"device", device},
          {"chunk_count", plan.chunk_count},
          {"chunk_rows", plan.tiling.rows},
          {"working_bytes", plan.working_bytes()},
          {"output_bytes", output_bytes}};
}

Json::Object dry_run(const Job& job, const Operation& operation, Workspace& workspace) {
  const Plan plan = plan_operation(operation, workspace, job.options.run);
  const Layout layout = operation.layout();
  if (!job.options.json) {
    for (const Dataset& dataset : layout.datasets) {
      print_line(printable(fmt::format("/{} {} {}", dataset.name, to_string(layout.shape(dataset)),
                                       to_string(native_encoding(dataset.type)))));
    }
    print_line(fmt::format("{} in {} chunks of up to {} rows on {}, with {} of working memory",
                           format_size(layout.bytes()), plan.chunk_count, plan.tiling.rows,
                           workspace.device().name(), format_size(plan.working_bytes())));
  }
  return report_of("dry-run", job, workspace.device().name(), plan, layout.bytes());
}

Json::Object compute(const Job& job, const Operation& operation, Inputs& inputs, Engine& engine) {
  const JobOptions& options = job.options;
  StagedPath staged(options.output, options.publishing(job.processor->writes_directory()));
  Companions companions(*job.command, options, inputs);
  inputs.prefetch();
  Workspace& workspace = engine.workspace();
  Layout layout = operation.layout();
  layout.attributes.insert({{"gpuproc_version", version()},
                            {"format_version", kFormatVersion},
                            {"command", job.command->name},
                            {"device", workspace.device().name()},
                            {"input", options.input}});
  const std::unique_ptr<Sink> sink =
      job.processor->create_output(staged, layout, options.write, engine.pool());

  ProgressBar bar;
  RunOptions run = options.run;
  const Index cache_bytes = inputs.reserve_caches(run.max_memory);
  if (run.max_memory) *run.max_memory -= cache_bytes;
  run.progress = [&bar](double fraction) { bar.show(fraction); };
  const RunReport done = run_operation(operation, workspace, *sink, run);
  sink->close();
  inputs.verify_unchanged();
  log::debug("busy: reading {:.3f} s, computing {:.3f} s, writing {:.3f} s", done.seconds.read,
             done.seconds.compute, done.seconds.write);

  Json::Object report = report_of("ok", job, workspace.device().name(), done.plan,
                                  layout.bytes() + layout.final_pass_bytes);
  append(report, {{"read_seconds", done.seconds.read},
                  {"compute_seconds", done.seconds.compute},
                  {"write_seconds", done.seconds.write}});
  append(report, operation.summary());
  if (job.command->final_pass != nullptr) {
    if (run.max_memory) workspace.release();
    append(report,
           job.command->final_pass(*reopen_hdf5(staged, options.write, engine.pool()),
                                   run.max_memory.value_or(kFinalPassMemory), engine.pool()));
  }
  companions.make(staged.temporary(), engine.pool());
  companions.publish();
  staged.publish();
  log::info("wrote {} ({}, {} chunks)", options.output, format_size(layout.bytes()),
            done.plan.chunk_count);
  return report;
}

Json::Object run_untimed(const Job& job, Engine& engine) {
  const JobOptions& options = job.options;
  Inputs inputs(options.input, engine.pool(), options.read);
  refuse_input_as_output(inputs, options.output);
  if (options.skip_existing && output_exists(job)) {
    if (!options.dry_run) StagedPath::remove_leftovers(options.output);
    Companions::supply_missing(*job.command, options, inputs);
    log::info("skipped: {} exists", options.output);
    return report_of("skipped", job, engine.workspace().device().name(),
                     {.tiling = {.rows = 0}, .chunk_count = 0}, 0);
  }
  const std::unique_ptr<Operation> operation = job.processor->open(inputs);
  refuse_input_as_output(inputs, options.output);
  if (!options.dry_run) return compute(job, *operation, inputs, engine);
  StagedPath::check_target(options.output, options.publishing(job.processor->writes_directory()));
  Companions::check(*job.command, options, inputs);
  return dry_run(job, *operation, engine.workspace());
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

std::optional<Job> parse_job(const Command& command, const std::vector<std::string>& words) {
  Job job{&command, command.processor(), {}};
  Arguments arguments(command.name, command.summary, command.example);
  job.processor->declare(arguments);
  job.options.declare(arguments);
  if (command.write_csv != nullptr) {
    arguments.text("--csv", "FILE", job.options.csv, "Write the table as CSV too");
  }
  if (!arguments.parse(words)) return std::nullopt;
  return job;
}

Json::Object run_job(const Job& job, Engine& engine) {
  const auto start = std::chrono::steady_clock::now();
  Json::Object report = run_untimed(job, engine);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  report.push_back({"seconds", elapsed.count()});
  return report;
}

void run_single_job(const Job& job) {
  job.options.set_log_level();
  // Never destroyed: the process is about to end, and the system frees it all faster.
  static std::optional<Engine>& engine = *new std::optional<Engine>();
  const Json report = run_job(job, engine.emplace(job.options.device, job.options.threads));
  if (job.options.json) print_line(report.text());
}

void run_generator(const std::string& command, std::unique_ptr<Operation> operation,
                   JobOptions options) {
  const Command named{.name = command};
  options.device = {Backend::cpu};
  run_single_job({&named, std::make_unique<ReadyMade>(std::move(operation)), std::move(options)});
}

}  // namespace gpuproc
