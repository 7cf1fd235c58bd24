#include "job/inspection.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/log.hpp"
#include "io/samples/sample_file.hpp"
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
      suggestions.push_back(
          {operation.name,
           fmt::format("/{} {}, {} in all", largest.name, to_string(layout.shape(largest)),
                       format_size(layout.bytes())),
           operation.inputs == Operation::InputCount::several});
    } catch (const Error&) {
      continue;  // Not this operation's kind of file.
    }
  }
  return suggestions;
}

/// The facts of the first operation that has any to tell about the inputs.
Json::Object facts_of_operations(Inputs& inputs) {
  const log::Scope silence(nullptr);
  for (const Operation& operation : catalogue()) {
    if (Json::Object facts = operation.make_task()->describe(inputs); !facts.empty()) return facts;
  }
  return {};
}

/// The Digital RF and SigMF recordings in `folder`, in the order of their names.
std::vector<std::string> recordings_in(const std::filesystem::path& folder) {
  std::vector<std::string> found;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() == ".sigmf-meta" || formats::kDigitalRf.recognises({path}))
      found.push_back(path);
  }
  std::ranges::sort(found);
  return found;
}

std::string sample_type(const std::string& text) {
  if (parse_sample_type(lower_case(text))) return lower_case(text);
  throw UsageError(
      "'{}' is not c or r, then f64, f32, f16, i32, i16, i8, u32, u16 or u8, and beyond 8 bits _le "
      "or _be; such as cf32_le, ci16_be or cu8",
      text);
}

}  // namespace

void declare_storage(OptionTable& table, InputOptions& options) {
  table.section("Reading");
  table.flag("transpose", options.transpose,
             "The input was written column-major, as by Julia or Fortran");
  table.value("raw", "TYPE", options.raw_type, sample_type,
              "IN is bare samples of a SigMF type, such as cf32_le, ci16_be or cu8");
  table.value("raw-offset", "BYTES", options.raw_offset, values::position,
              "With --raw, the length of a header to pass over");
  table.value("raw-channels", "C", options.raw_channels, values::count,
              "With --raw, the channels that are interleaved");
}

Inspection inspect(const std::filesystem::path& path, const InputOptions& options) {
  ThreadPool pool(1);
  Inputs inputs({{path}}, pool, options);
  Input& input = inputs.only();
  if (input.is_directory() && &input.format() == &formats::kHdf5) {  // No format knows it.
    if (const std::vector<std::string> inside = recordings_in(path); !inside.empty()) {
      Inspection found = inside.size() == 1 ? inspect(inside.front(), options) : Inspection{path};
      found.details.insert(found.details.begin(), {"recordings", Json::array_of(inside)});
      return found;
    }
    if (Json::Object facts = facts_of_operations(inputs); !facts.empty()) {
      return {.path = path, .details = std::move(facts), .suggestions = suggestions_for(inputs)};
    }
  }
  Inspection found{.path = path, .details = input.format().describe(input)};
  if (!input.format().is_directory) {
    found.datasets = input.main().entries();
    found.attributes = input.main().attributes("/");
  }
  std::ranges::move(facts_of_operations(inputs), std::back_inserter(found.details));
  found.suggestions = suggestions_for(inputs);
  return found;
}

}  // namespace gpuproc
