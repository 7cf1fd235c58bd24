#include "apps/gpuproc/help_text.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace gpuproc {
namespace {

constexpr std::size_t kTextColumn = 32;
constexpr std::size_t kLineWidth = 100;

std::string lines_of(const HelpEntry& entry) {
  std::string finished;
  std::string line = "  " + entry.label + " ";
  bool has_text = false;
  for (const std::string& word : split(entry.text, ' ')) {
    if (has_text ? line.size() + 1 + word.size() > kLineWidth : line.size() >= kTextColumn) {
      finished += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
      line.clear();
    }
    line.resize(std::max(line.size() + 1, kTextColumn), ' ');
    line += word;
    has_text = true;
  }
  return finished + line + "\n";
}

}  // namespace

std::string list_by_section(const std::vector<HelpEntry>& entries) {
  std::string text;
  for (const HelpEntry& first : entries) {
    if (&*std::ranges::find(entries, first.section, &HelpEntry::section) != &first) continue;
    text += "\n" + first.section + ":\n";
    for (const HelpEntry& entry : entries) {
      if (entry.section == first.section) text += lines_of(entry);
    }
  }
  return text;
}

}  // namespace gpuproc
