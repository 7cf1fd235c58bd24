#include "python/native/descriptions.hpp"

#include "job/open_job.hpp"
#include "job/session.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc::python {
namespace {

Json describe(const Option& option) {
  constexpr std::array kKinds{"flag", "optional value", "value", "repeated", "input"};
  constexpr std::array kTypes{"boolean",  "number", "choice", "text", "path",
                              "interval", "extent", "share",  "list", "compound"};
  static_assert(kTypes.size() == static_cast<std::size_t>(Option::Type::compound) + 1);
  return Json::Object{{"name", option.name},
                      {"kind", kKinds.at(static_cast<int>(option.kind))},
                      {"type", kTypes.at(static_cast<int>(option.type))},
                      {"placeholder", option.placeholder},
                      {"choices", Json::array_of(option.choices)},
                      {"help", option.help}};
}

/// A null `operation` is merge.
Json describe(const Operation* operation) {
  Request request{.operation = operation};
  const std::unique_ptr<Task> task = request.make_task();
  SessionOptions session;
  OptionTable table;
  if (task) task->declare(table);
  request.declare_job_options(table);
  // As in the program, a simulation takes no device.
  if (!task || operation->inputs != Operation::InputCount::none) session.declare_device(table);
  session.declare_threads(table);
  Json::Array options;
  for (const Option& option : table.options()) options.push_back(describe(option));
  constexpr std::array kCounts{"none", "one", "several"};
  const bool may_be_lazy = task && operation->inputs != Operation::InputCount::none &&
                           !why_rows_depend(*operation, *task);
  return Json::Object{{"name", request.command()},
                      {"summary", task ? operation->summary : kMergeSummary},
                      {"inputs", kCounts.at(task ? static_cast<int>(operation->inputs) : 0)},
                      {"table", task && operation->table ? operation->table->group : ""},
                      {"may_be_lazy", may_be_lazy},
                      {"options", options}};
}

}  // namespace

Json describe_commands() {
  Json::Array commands;
  for (const std::vector<Operation>* list : {&catalogue(), &simulators()}) {
    for (const Operation& operation : *list) commands.push_back(describe(&operation));
  }
  commands.push_back(describe(nullptr));
  return commands;
}

}  // namespace gpuproc::python
