#pragma once

#include "io/csv.hpp"
#include "io/inputs.hpp"
#include "ops/follower.hpp"
#include "ops/pass.hpp"
#include "options/option_table.hpp"
#include "plot/hints.hpp"

namespace gpuproc {

/// An operation with the options of one job, and with what its passes hand on to each other.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual void declare(OptionTable& table) = 0;

  /// Finds and checks the inputs, without reading their bulk, and returns the row pass. It fills in
  /// the options whose defaults come from the inputs, so that the record says what was used.
  [[nodiscard]] virtual std::unique_ptr<Computation> open(Inputs& inputs) = 0;
  /// What `info` says of the inputs beyond their format, even if open() would refuse them.
  [[nodiscard]] virtual Json::Object describe(Inputs& /*inputs*/) const { return {}; }
  /// What follows one share of the rows; null if nothing does.
  [[nodiscard]] virtual std::unique_ptr<Follower> follow(const Share& /*share*/) { return nullptr; }
  /// The other passes, in order, with the options as they are now.
  [[nodiscard]] virtual std::vector<Pass> passes() { return {}; }
  /// The format in which the output is written, if it goes to the file system.
  [[nodiscard]] virtual const Format& file_format() const { return formats::kHdf5; }

  /// Shards of release 0.1.0 have no record of their options. This sets, from the attributes that
  /// they do have, those which the passes after the rows use.
  virtual void recall_options(WrittenOutput& /*output*/) {}
};

/// All that front ends know of an operation. Each is defined in operation.cpp beside its code.
struct Operation {
  enum class InputCount { none, one, several };

  std::string name;  ///< One word, or two: "simulate echo".
  std::string summary;
  std::string example;
  /// The options that most jobs need, without dashes. The help lists them first, in this order.
  std::vector<std::string> main_options;
  /// Options that it shares with other operations but has no use for. They are still accepted, and
  /// the help leaves them out.
  std::vector<std::string> unlisted_options;
  InputCount inputs = InputCount::one;
  std::function<std::unique_ptr<Task>()> make_task;
  std::optional<Table> table;  ///< An operation that has one takes --csv.
  plot::Hints pictures;
};

}  // namespace gpuproc
