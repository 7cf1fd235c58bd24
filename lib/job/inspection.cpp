#include "job/inspection.hpp"

#include "core/log.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc {
namespace {

/// Asks each operation itself, so that what is suggested is what would run.
std::vector<Inspection::Suggestion> suggestions_for(Inputs& inputs) {
  const log::Scope silence(nullptr);
  std::vector<Inspection::Suggestion> suggestions;
  for (const Operation& operation : catalogue()) {
    try {
      const std::unique_ptr<Task> task = operation.make_task();
      const std::unique_ptr<Computation> rows = task->open(inputs);
      const Layout layout = rows->layout();
      const Dataset& largest = *std::ranges::max_element(
          layout.datasets, {},
          [&](const Dataset& dataset) { return element_count(layout.shape(dataset)); });
      suggestions.push_back({operation.name, fmt::format("/{} {}, {} in all", largest.name,
                                                         to_string(layout.shape(largest)),
                                                         format_size(layout.bytes()))});
    } catch (const Error&) {
      continue;  // Not this operation's kind of file.
    }
  }
  return suggestions;
}

}  // namespace

Inspection inspect(const std::filesystem::path& path, InputOptions options) {
  ThreadPool pool(1);
  Inputs inputs({{path}}, pool, options);
  Input& input = inputs.only();
  Inspection found{.details = input.format().describe(input)};
  if (!input.format().is_directory) {
    found.datasets = input.main().entries();
    found.attributes = input.main().attributes("/");
  }
  found.suggestions = suggestions_for(inputs);
  return found;
}

}  // namespace gpuproc
