#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/console.hpp"
#include "job/inspection.hpp"

namespace gpuproc {
namespace {

using Suggestion = Inspection::Suggestion;
/// The command line that runs a suggestion.
using Spell = std::function<std::string(const Suggestion&)>;

Json to_json(const std::string& path, const Inspection& findings, const Spell& spell) {
  Json::Array datasets;
  for (const DatasetInfo& entry : findings.datasets) {
    Json::Object dataset{{"path", entry.path},
                         {"shape", Json::array_of(entry.shape)},
                         {"type", entry.type},
                         {"filters", Json::array_of(entry.filters)}};
    if (!entry.problem.empty()) dataset.push_back({"problem", entry.problem});
    datasets.emplace_back(std::move(dataset));
  }
  Json::Array recognised;
  for (const Suggestion& suggestion : findings.suggestions) {
    recognised.emplace_back(Json::Object{{"command", suggestion.operation},
                                         {"command_line", spell(suggestion)},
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

void print_text(const Inspection& findings, const Spell& spell) {
  for (const DatasetInfo& entry : findings.datasets) {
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
    print_line(printable(fmt::format("  {}  # {}", spell(suggestion), suggestion.result)));
  }
}

}  // namespace

int run_info(Arguments& arguments, const Words& words) {
  std::string path;
  InputOptions options;
  ConsoleOptions console;
  arguments.word("FILE", path, "An input or an output");
  OptionTable& table = arguments.table();
  console.declare_json(table);
  declare_storage(table, options);
  if (!arguments.parse(words)) return 0;

  const Inspection findings = inspect(path, options);
  const Spell spell = [&](const Suggestion& suggestion) {
    return fmt::format("gpuproc {} {} {}out.h5{}", suggestion.operation,
                       shell_word(findings.path.string()), suggestion.takes_several ? "--out " : "",
                       options.transpose ? " --transpose" : "");
  };
  console.json ? print_line(to_json(path, findings, spell).text()) : print_text(findings, spell);
  return 0;
}

}  // namespace gpuproc
