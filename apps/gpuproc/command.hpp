#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "apps/gpuproc/arguments.hpp"
#include "apps/gpuproc/json.hpp"
#include "io/inputs.hpp"
#include "io/output.hpp"
#include "ops/check.hpp"
#include "pipeline/operation.hpp"

namespace gpuproc {

/// What is particular to one processing command: `gpuproc COMMAND IN OUT`. job.hpp does the rest.
class Processor {
 public:
  Processor() = default;
  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;
  virtual ~Processor() = default;

  virtual void declare(Arguments& arguments) = 0;

  /// Finds and checks the inputs, without reading their bulk.
  [[nodiscard]] virtual std::unique_ptr<Operation> open(Inputs& inputs) = 0;

  /// True if, with the options given, OUT is a directory and not an HDF5 file.
  [[nodiscard]] virtual bool writes_directory() const { return false; }

  [[nodiscard]] virtual std::unique_ptr<Sink> create_output(const StagedPath& staged,
                                                            const Layout& layout,
                                                            WriteOptions options,
                                                            ThreadPool& pool) const {
    return create_hdf5(staged, layout, options, pool);
  }
};

/// Any other command.
class Tool {
 public:
  Tool() = default;
  Tool(const Tool&) = delete;
  Tool& operator=(const Tool&) = delete;
  virtual ~Tool() = default;

  virtual void declare(Arguments& arguments) = 0;
  /// Returns the exit code.
  virtual int run() = 0;
};

/// Adds what needs all rows at once, within `max_memory`, and returns facts for the report.
/// It learns everything from the output itself, so that it can follow separately computed parts.
using FinalPass = Attributes (*)(Results& results, Index max_memory, ThreadPool& pool);

struct Command {
  std::string name;  ///< One word, or two: "simulate echo".
  std::string summary;
  std::string example;
  std::function<std::unique_ptr<Processor>()> processor;  ///< Either this,
  std::function<std::unique_ptr<Tool>()> tool;            ///< or this.
  FinalPass final_pass = nullptr;
  /// Writes the table of a finished output as CSV. A command that has this takes --csv.
  void (*write_csv)(const Container& output, const std::filesystem::path& csv) = nullptr;
  Checks (*checks)() = nullptr;
  /// What `info` should add about a kind of input or output that this command knows.
  Json::Object (*describe)(Inputs& inputs) = nullptr;
};

/// A command's file holds one of these at namespace scope; no other file need know the command.
struct Registration {
  explicit Registration(Command command);
};

/// Processing commands first, then tools; each sorted by name.
[[nodiscard]] const std::vector<Command>& commands();

/// The command that `words` start with; its name is removed from them. Throws UsageError.
[[nodiscard]] const Command& take_command(std::vector<std::string>& words);

[[nodiscard]] std::string version();

}  // namespace gpuproc
