#pragma once

#include <string>
#include <vector>

namespace gpuproc {

/// One argument or option in a command's help.
struct HelpEntry {
  std::string section;  ///< The heading under which it is listed.
  std::string label;    ///< How it is typed: "--looks ROWSxCOLUMNS".
  std::string text;
};

/// Lists the entries under their headings, which keep the order in which they first appear. The
/// texts form one column and are wrapped. The man page and the completion parse this layout.
[[nodiscard]] std::string list_by_section(const std::vector<HelpEntry>& entries);

}  // namespace gpuproc
