#include "apps/gpuproc/job_arguments.hpp"
#include "apps/gpuproc/name_list.hpp"
#include "apps/gpuproc/supervisor.hpp"

namespace gpuproc {
namespace {

constexpr int kSomeJobsFailed = 6;
constexpr Index kMostJobs = 256;

Words all_inputs(Words inputs, const Words& lists) {
  if (inputs.empty() && lists.empty()) throw UsageError("no inputs; name files, or pass --list");
  for (const std::string& list : lists) {
    for (std::string& name : read_name_list(list)) inputs.push_back(std::move(name));
  }
  if (inputs.empty()) log::warning("the list names no files");
  return inputs;
}

/// Parses the words after the `--` into `job`. False if the help was printed instead.
bool parse_command(Words words, const Words& whole_line, JobArguments& job) {
  if (words.empty()) {
    throw UsageError("no command given: gpuproc batch --out-dir DIR FILE... -- COMMAND [options]");
  }
  const Command& command = take_command(words);
  if (command.operation == nullptr || command.operation->inputs != Operation::InputCount::one) {
    throw UsageError("{} is not a processing command of one input", command.name);
  }
  job.request.operation = command.operation;
  Arguments arguments = command.arguments();
  arguments.part_of(whole_line);
  if (!job.parse(arguments, words)) return false;
  if (!job.request.job.csv.empty() || !job.request.job.png.empty()) {
    throw UsageError("in a batch, --csv and --png go before the --, without a file name");
  }
  return true;
}

}  // namespace

int run_batch(Arguments& arguments, const Words& words) {
  Words inputs;
  Words lists;
  Words command;
  BatchOptions options;
  JobArguments job{.request = {.in_batch = true}};
  arguments.words("FILE", inputs, "The inputs; COMMAND runs on each of them");
  OptionTable& table = arguments.table();
  table.path("out-dir", "DIR", options.folder,
             "The folder in which each input gets its <stem>.h5; required");
  table
      .list("list", "FILE", lists, std::identity(),
            "Read more inputs from this file, one per line; - is stdin")
      .type = Option::Type::path;
  table.value("jobs", "N", options.jobs, values::count_up_to(kMostJobs),
              "Process N files at once; default two per device, or one with --max-memory");
  table.flag("png", options.png, "Draw <stem>.png too");
  table.flag("csv", options.csv, "Write the table as <stem>.csv too");
  job.request.job.declare_reading(table);
  job.request.job.declare_running(table);
  job.request.job.declare_output(table);
  job.declare_around(table);
  arguments.allow_config_file();
  arguments.rest(command);
  arguments.part_of(words);
  if (!arguments.parse(words) || !parse_command(command, words, job)) return 0;
  if (options.folder.empty()) throw UsageError("--out-dir is required; see gpuproc batch --help");

  options.every_gpu = job.every_gpu;
  options.shard = std::exchange(job.request.job.shard, std::nullopt).value_or(Shard{});
  job.spare_config_file(arguments);
  for (const std::string& list : lists) job.request.spared.emplace_back(list);
  Batch batch(job.request, all_inputs(inputs, lists), options, job.session);
  const Index failures = supervise(batch, job.console.json);
  if (failures == 0) return 0;
  log::write(log::Level::error,
             fmt::format("{} of {} files failed", failures, batch.share().size()));
  return kSomeJobsFailed;
}

}  // namespace gpuproc
