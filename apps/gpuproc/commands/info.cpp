#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/json.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

/// A processing command that accepts the file as it is.
struct Suggestion {
  std::string command;
  std::string command_line;
  std::string result;
};

/// Asks each command itself, so that what is suggested is what would run.
std::vector<Suggestion> suggestions_for(Inputs& inputs, InputOptions options) {
  log::set_level(log::Level::error);
  std::vector<Suggestion> suggestions;
  for (const Command& command : commands()) {
    if (!command.processor) continue;
    try {
      const std::unique_ptr<Processor> processor = command.processor();
      const std::unique_ptr<Operation> operation = processor->open(inputs);
      const Layout layout = operation->layout();
      const Dataset& largest = *std::ranges::max_element(
          layout.datasets, {},
          [&](const Dataset& dataset) { return element_count(layout.shape(dataset)); });
      suggestions.push_back(
          {command.name,
           fmt::format("gpuproc {} {} out.h5{}", command.name, shell_word(inputs.path().string()),
                       options.transpose ? " --transpose" : ""),
           fmt::format("/{} {}, {} in all", largest.name, to_string(layout.shape(largest)),
                       format_size(layout.bytes()))});
    } catch (const Error&) {
      continue;  // Not this command's kind of file.
    }
  }
  return suggestions;
}

struct Findings {
  std::vector<Entry> entries;
  Attributes attributes;
  Json::Object details;
  std::vector<Suggestion> suggestions;
};

Findings examine(Inputs& inputs, InputOptions options) {
  Findings findings;
  for (const Command& command : commands()) {
    if (command.describe == nullptr) continue;
    const Json::Object details = command.describe(inputs);
    findings.details.insert(findings.details.end(), details.begin(), details.end());
  }
  if (findings.details.empty() || !std::filesystem::is_directory(inputs.path())) {
    findings.entries = inputs.main().entries();
    findings.attributes = inputs.main().attributes("/");
  }
  findings.suggestions = suggestions_for(inputs, options);
  return findings;
}

Json to_json(const std::string& path, const Findings& findings) {
  Json::Array datasets;
  for (const Entry& entry : findings.entries) {
    Json::Object dataset{{"path", entry.path},
                         {"shape", Json::array_of(entry.shape)},
                         {"type", entry.type},
                         {"filters", Json::array_of(entry.filters)}};
    if (!entry.problem.empty()) dataset.push_back({"problem", entry.problem});
    datasets.emplace_back(std::move(dataset));
  }
  Json::Array recognised;
  for (const Suggestion& suggestion : findings.suggestions) {
    recognised.emplace_back(Json::Object{{"command", suggestion.command},
                                         {"command_line", suggestion.command_line},
                                         {"result", suggestion.result}});
  }
  Json::Object attributes;
  append(attributes, findings.attributes);
  Json::Object report{{"status", "ok"},
                      {"file", path},
                      {"attributes", attributes},
                      {"datasets", datasets},
                      {"recognised", recognised}};
  report.insert(report.end(), findings.details.begin(), findings.details.end());
  return report;
}

/// Objects, and lists of them, as an indented outline; anything else on one line.
void print_outline(const std::string& key, const Json& json, const std::string& indent) {
  const auto* items = std::get_if<Json::Array>(&json.value());
  if (const auto* members = std::get_if<Json::Object>(&json.value())) {
    print_line(printable(indent + key + ":"));
    for (const Json::Member& member : *members)
      print_outline(member.key, member.value, indent + "  ");
  } else if (items != nullptr && !items->empty() &&
             std::holds_alternative<Json::Object>(items->front().value())) {
    for (const Json& item : *items) print_outline(key, item, indent);
  } else {
    const auto* text = std::get_if<std::string>(&json.value());
    print_line(printable(indent + key + ": " + (text != nullptr ? *text : json.text())));
  }
}

void print_text(const Findings& findings) {
  for (const Entry& entry : findings.entries) {
    if (!entry.problem.empty()) {
      print_line(printable(fmt::format("{:<24} cannot be read: {}", entry.path, entry.problem)));
      continue;
    }
    const std::string filters = entry.filters.empty() ? "" : "  " + join(entry.filters, ", ");
    print_line(printable(fmt::format("{:<24} {:<16} {}{}", entry.path, to_string(entry.shape),
                                     entry.type, filters)));
  }
  for (const Json::Member& detail : findings.details) print_outline(detail.key, detail.value, "");
  print_line(findings.suggestions.empty() ? "\nNo command finds its inputs here without options."
                                          : "\nRecognised as input for:");
  for (const Suggestion& suggestion : findings.suggestions) {
    print_line(printable(fmt::format("  {}  # {}", suggestion.command_line, suggestion.result)));
  }
}

class InfoCommand final : public Tool {
 public:
  void declare(Arguments& arguments) override {
    arguments.required("FILE", path_, "An input or an output");
    arguments.flag("--transpose", options_.transpose, "The writer was column-major, as Julia is");
    arguments.flag("--json", json_, "Print one JSON object");
  }

  int run() override {
    ThreadPool pool(1);
    Inputs inputs(path_, pool, options_);
    const Findings findings = examine(inputs, options_);
    json_ ? print_line(to_json(path_, findings).text()) : print_text(findings);
    return 0;
  }

 private:
  std::string path_;
  InputOptions options_;
  bool json_ = false;
};

const Registration kInfo(
    {.name = "info",
     .summary = "Show a file's datasets, and the commands that would process it",
     .example = "gpuproc info echo.h5",
     .tool = std::make_unique<InfoCommand>});

}  // namespace
}  // namespace gpuproc
