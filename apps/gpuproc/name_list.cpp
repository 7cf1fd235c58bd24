#include "apps/gpuproc/name_list.hpp"

#include <filesystem>

#include "core/text.hpp"
#include "io/text_file.hpp"

namespace gpuproc {

std::vector<std::string> read_name_list(const std::string& path) {
  const std::string text = read_text_file(path, 256 * kMiB, Fault::input);
  const bool by_lines = text.find('\0') == std::string::npos;
  std::vector<std::string> names = by_lines ? lines_of(text) : split(text, '\0');
  for (std::string& name : names) {
    // Spaces around a line are an editor's, unless a file really has them in its name.
    std::error_code missing;
    if (by_lines && trimmed(name) != name && !std::filesystem::exists(name, missing)) {
      name = trimmed(name);
    }
  }
  std::erase(names, "");
  return names;
}

}  // namespace gpuproc
