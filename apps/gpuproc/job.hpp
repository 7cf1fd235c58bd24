#pragma once

#include <functional>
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
  /// The processor's own options that were given, as names and values.
  std::vector<std::pair<std::string, std::string>> settings;
};

/// `words` follow the command's name, and override `preset`. In a batch they have no IN and OUT.
/// Nothing if the help was printed instead.
[[nodiscard]] std::optional<Job> parse_job(const Command& command,
                                           const std::vector<std::string>& words,
                                           JobOptions preset = {});

/// Flushes and publishes a computed job, and returns the report that --json prints. It needs
/// neither the job nor the engine, which may go on to the next.
using Finish = std::function<Json::Object()>;

/// Opens, plans and computes. Throws Error, as the result may.
[[nodiscard]] Finish compute_job(const Job& job, Engine& engine);

/// Runs a job on an engine of its own, and prints what its options ask for.
void run_single_job(const Job& job);

/// For tools that make a file without an input: writes `operation` on the CPU, as `command`.
void run_generator(const std::string& command, std::unique_ptr<Operation> operation,
                   JobOptions options);

}  // namespace gpuproc
