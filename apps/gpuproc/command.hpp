#pragma once

#include "apps/gpuproc/arguments.hpp"
#include "ops/operation.hpp"

namespace gpuproc {

using Words = std::vector<std::string>;

struct Command {
  std::string name;  ///< One word, or two: "simulate echo".
  std::string summary;
  std::string example;
  /// Declares its options in `arguments`, parses the words after its name, and returns the exit
  /// code.
  std::function<int(Arguments& arguments, const Words& words)> run;
  const Operation* operation = nullptr;  ///< Set if it is a processing command.

  [[nodiscard]] Arguments arguments() const { return {name, summary, example}; }
};

/// The processing commands first, then the tools and the simulators.
[[nodiscard]] const std::vector<Command>& commands();
/// The command that `words` start with; its name is removed from them. Throws UsageError.
[[nodiscard]] const Command& take_command(Words& words);

/// The tools, each in its file in commands/. An `operation` of null is `merge`.
int run_job(const Operation* operation, Arguments& arguments, const Words& words);
int run_batch(Arguments& arguments, const Words& words);
int run_devices(Arguments& arguments, const Words& words);
int run_info(Arguments& arguments, const Words& words);
int run_plot(Arguments& arguments, const Words& words);
int run_selftest(Arguments& arguments, const Words& words);

}  // namespace gpuproc
