#include "apps/gpuproc/command.hpp"

#include "job/request.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc {
namespace {

Command command_for(const Operation& operation) {
  return {operation.name, operation.summary, operation.example,
          std::bind_front(run_job, &operation),
          operation.inputs == Operation::InputCount::none ? nullptr : &operation};
}

std::vector<Command> list_commands() {
  const std::vector<Command> tools{
      {"batch", "Run one processing command over many files, in one process",
       "gpuproc batch --out-dir maps --skip-existing raw/*.h5 -- spectrum --integrate 100",
       run_batch},
      {"devices", "List the CPU and the GPUs, or say why there is no GPU", "gpuproc devices --json",
       run_devices},
      {"info", "Show a file's datasets, and the commands that would process it",
       "gpuproc info echo.h5", run_info},
      {"merge", kMergeSummary, "gpuproc merge c3.h5 --copy", std::bind_front(run_job, nullptr)},
      {"plot", "Draw any output as a PNG picture", "gpuproc plot spectrum.h5 map.png --limits 0:30",
       run_plot},
      {"selftest", "Check every kernel against its reference on this machine",
       "gpuproc selftest --device cuda", run_selftest}};
  std::vector<Command> all;
  std::ranges::transform(catalogue(), std::back_inserter(all), command_for);
  std::ranges::copy(tools, std::back_inserter(all));
  std::ranges::transform(simulators(), std::back_inserter(all), command_for);
  return all;
}

}  // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> all = list_commands();
  return all;
}

const Command& take_command(std::vector<std::string>& words) {
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    const std::vector<std::string> name = split(command.name, ' ');
    if (words.size() >= name.size() && std::equal(name.begin(), name.end(), words.begin())) {
      words.erase(words.begin(), words.begin() + length_of(name));
      return command;
    }
    names.push_back(command.name);
  }
  throw UsageError("{}; the commands are {}",
                   words.empty() ? "no command given" : "'" + words.front() + "' is not a command",
                   join(names, ", "));
}

}  // namespace gpuproc
