#include "io/digital_rf/metadata_files.hpp"

#include <charconv>

namespace gpuproc::digital_rf {

namespace fs = std::filesystem;

namespace {

std::optional<Index> number_in_name(std::string_view name) {
  Index number = 0;
  const auto [end, error] = std::from_chars(name.begin(), name.end(), number);
  return error == std::errc() && end == name.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::vector<fs::path> latest_first(const fs::path& folder) {
  std::error_code missing;
  std::vector<fs::path> paths(fs::directory_iterator(folder, missing), {});
  // Seconds have ten digits from 2001 on, and fewer before.
  std::ranges::sort(paths, std::greater(), [](const fs::path& path) {
    return std::pair(path.native().size(), std::string_view(path.native()));
  });
  return paths;
}

std::optional<Index> second_of(const fs::path& file) {
  const std::string stem = file.stem();
  const std::size_t at = stem.rfind('@');
  if (file.extension() != ".h5" || stem.starts_with("tmp.") || at == std::string::npos) {
    return std::nullopt;
  }
  return number_in_name(std::string_view(stem).substr(at + 1));
}

std::vector<std::string> names_in(hid_t group) {
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* /*link*/,
                          void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  std::vector<std::string> names;
  hdf5::check(H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names));
  return names;
}

std::vector<Index> records_latest_first(hid_t file) {
  std::vector<Index> samples;
  for (const std::string& name : names_in(file)) {
    if (const auto sample = number_in_name(name)) samples.push_back(*sample);
  }
  std::ranges::sort(samples, std::greater());
  return samples;
}

}  // namespace gpuproc::digital_rf
