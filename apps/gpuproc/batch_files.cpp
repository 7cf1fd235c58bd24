#include "apps/gpuproc/batch_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

std::optional<std::pair<std::uintmax_t, std::uintmax_t>> identity_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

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

std::string stem_of(const std::string& input) {
  std::error_code unknown;
  const fs::path path = fs::absolute(input, unknown).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).stem().string();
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

std::vector<BatchFile> with_stems(const std::vector<std::string>& inputs) {
  std::vector<BatchFile> files;
  std::map<std::string, const std::string*> owners;
  for (const std::string& input : inputs) {
    const std::string stem = stem_of(input);
    if (stem.empty() || stem == "." || stem == "..") {
      throw UsageError("no output can be named after '{}'; rename it", input);
    }
    if (const auto [owner, is_new] = owners.emplace(stem, &input); !is_new) {
      throw UsageError(
          "{} and {} have the same stem, '{}', and so the same output; give each "
          "its own batch and --out-dir",
          *owner->second, input, stem);
    }
    files.push_back({input, stem});
  }
  return files;
}

InputIdentities::InputIdentities(const std::vector<BatchFile>& files) {
  for (const BatchFile& file : files) {
    if (const auto identity = identity_of(file.input)) sorted_.push_back(*identity);
  }
  std::sort(sorted_.begin(), sorted_.end());
}

void InputIdentities::refuse(const std::string& output) const {
  const auto identity = identity_of(output);
  if (identity && std::binary_search(sorted_.begin(), sorted_.end(), *identity)) {
    throw OutputError("{} is an input; choose another --out-dir", output);
  }
}

}  // namespace gpuproc
