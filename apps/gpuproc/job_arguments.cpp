#include "apps/gpuproc/job_arguments.hpp"

#include "apps/gpuproc/process.hpp"

namespace gpuproc {
namespace {

/// Lets --shard ask the launcher, and pick a GPU.
void extend_shard(Option& shard, JobArguments& job) {
  shard.placeholder = "K/N|auto";
  shard.choices = {"auto"};
  if (job.request.in_batch) shard.help = "Take only share K of N of the files, from 0";
  shard.help += "; auto asks Slurm or MPI";
  shard.set = [&job](const std::string& text) {
    job.rank.reset();
    if (text != "auto") {
      job.request.job.shard = parse_shard(text);
      job.session.gpu_turn = job.request.job.shard->index;
      return;
    }
    const Rank& rank = job.rank.emplace(rank_from_launcher());
    job.request.job.shard = {rank.index, rank.count};
    job.session.gpu_turn = rank.place_on_node;
  };
}

void extend_device(Option& device, JobArguments& job) {
  if (job.request.in_batch) device.placeholder = "auto|cpu|cuda[:N|:all]";
  device.set = [&job](const std::string& text) {
    job.every_gpu = text == "cuda:all";
    if (job.every_gpu && !job.request.in_batch) {
      throw UsageError("cuda:all is for batch; --shard spreads one job over the GPUs");
    }
    job.session.device = parse_device_choice(job.every_gpu ? "cuda" : text);
  };
}

}  // namespace

void JobArguments::declare_around(OptionTable& table) {
  if (request.is_merge() || request.operation->inputs != Operation::InputCount::none) {
    session.declare_device(table);
    extend_device(*table.find("device"), *this);
  } else {
    session.device = {Backend::cpu};  // Simulators have no kernels.
  }
  if (Option* shard = table.find("shard")) extend_shard(*shard, *this);
  session.declare_threads(table);
  console.declare_all(table);
}

bool JobArguments::parse(Arguments& arguments, const Words& words) {
  using enum Operation::InputCount;
  const std::unique_ptr<Task> task = request.make_task();
  OptionTable& own = arguments.table();
  if (task) task->declare(own);

  OptionTable& common = arguments.table();
  const Operation::InputCount takes = task ? request.operation->inputs : none;
  Words inputs(takes == one && !request.in_batch ? 1 : 0);
  std::string output;
  if (takes == several) {
    arguments.words("IN", inputs, "The inputs: files or folders, such as the dates of a series");
    common.path("out", "OUT", output, "The output; required");
    arguments.list_first({"out"});
  } else if (!request.in_batch) {
    if (takes == one) arguments.word("IN", inputs.front(), "The input");
    arguments.word("OUT", output, "The output");
  }
  request.declare_job_options(common);
  declare_around(common);
  arguments.allow_config_file();
  if (task) {
    arguments.list_first(request.operation->main_options);
    arguments.leave_unlisted(request.operation->unlisted_options);
  }
  if (request.in_batch) arguments.leave_unlisted({"csv", "png"});  // They go before the `--`.
  if (!arguments.parse(words)) return false;

  if (takes == several && output.empty()) throw UsageError(About{"out"}, "--out is required");
  for (const std::string& input : inputs) request.inputs.push_back({input});
  request.output = {output};
  request.options = own.given();
  spare_config_file(arguments);
  if (request.job.max_memory) keep_little_free_memory();
  console.set_log_level();
  if (const std::optional<Shard>& shard = request.job.shard) {
    log::info("shard {}/{}{}", shard->index, shard->count, rank ? ", by " + rank->launcher : "");
  }
  if (rank && !rank->doubt.empty()) log::warning("{}", rank->doubt);
  return true;
}

void JobArguments::spare_config_file(const Arguments& arguments) {
  if (!arguments.config_file().empty()) request.spared.emplace_back(arguments.config_file());
}

}  // namespace gpuproc
