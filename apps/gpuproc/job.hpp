#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/engine.hpp"
#include "apps/gpuproc/job_options.hpp"
#include "apps/gpuproc/json.hpp"

namespace gpuproc {

/// One processing command with its parsed command line.
struct Job {
  const Command* command = nullptr;
  std::unique_ptr<Processor> processor;
  JobOptions options;
};

/// `words` follow the command's name. Nothing if the help was printed instead.
[[nodiscard]] std::optional<Job> parse_job(const Command& command,
                                           const std::vector<std::string>& words);

/// Opens, plans, runs and publishes. Returns the report that --json prints; throws Error.
Json::Object run_job(const Job& job, Engine& engine);

/// Runs a job on an engine of its own, and prints what its options ask for.
void run_single_job(const Job& job);

/// For tools that make a file without an input: writes `operation` on the CPU, as `command`.
void run_generator(const std::string& command, std::unique_ptr<Operation> operation,
                   JobOptions options);

}  // namespace gpuproc
