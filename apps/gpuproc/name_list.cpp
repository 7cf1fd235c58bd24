#include "apps/gpuproc/name_list.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

std::string read_text(const std::string& path) {
  constexpr Index kLongestList = 256 * kMiB;
  const auto fail = [&] {
    return InputError("cannot read the list {}: {}", path, std::generic_category().message(errno));
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(
      path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rb"), close);
  if (!file) throw fail();
  std::string text;
  std::array<char, 64 * kKiB> block{};
  while (const std::size_t bytes = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), bytes);
    if (length_of(text) > kLongestList) {
      throw InputError("the list {} is longer than {}", path, format_size(kLongestList));
    }
  }
  if (std::ferror(file.get()) != 0) throw fail();
  return text;
}

}  // namespace

std::vector<std::string> read_name_list(const std::string& path) {
  const std::string text = read_text(path);
  const char separator = text.find('\0') == std::string::npos ? '\n' : '\0';
  std::vector<std::string> names;
  for (std::string& name : split(text, separator)) {
    if (separator == '\n' && name.ends_with('\r')) name.pop_back();
    if (!name.empty()) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace gpuproc
