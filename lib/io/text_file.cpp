#include "io/text_file.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/text.hpp"

namespace gpuproc {

std::string read_text_file(const std::string& path, Index most, Fault fault) {
  const auto fail = [&](const std::string& cause) {
    return Error(fault, fmt::format("cannot read {}: {}", path, cause));
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(
      path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rb"), close);
  if (!file) throw fail(std::generic_category().message(errno));
  std::string text;
  std::array<char, 64 * kKiB> block{};
  while (const std::size_t bytes = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), bytes);
    if (length_of(text) > most) throw fail("it is longer than " + format_size(most));
  }
  if (std::ferror(file.get()) != 0) throw fail(std::generic_category().message(errno));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw fail("it is UTF-16; save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find_last_not_of(kSpace) - first + 1));
}

}  // namespace gpuproc
