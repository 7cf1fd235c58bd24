#include "io/digital_rf/metadata_files.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "io/container.hpp"
#include "io/hdf5/read/open_file.hpp"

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

fs::path properties_in(const fs::path& folder) {
  for (const char* name : {kProperties, "metadata.h5"}) {  // The second is its older name.
    std::error_code missing;
    if (fs::exists(folder / name, missing)) return folder / name;
  }
  return {};
}

Clock clock_of(const fs::path& folder, ThreadPool& pool) {
  const fs::path file = properties_in(folder);
  if (file.empty()) {
    throw InputError("{} is no Digital Metadata: it has no {}", folder.string(), kProperties);
  }
  const Attributes facts = open_hdf5(file, pool)->attributes("/");
  const double numerator = number_in(facts, "sample_rate_numerator")
                               .value_or(number_in(facts, "samples_per_second").value_or(0));
  const double denominator = number_in(facts, "sample_rate_denominator").value_or(1);
  for (const double number : {numerator, denominator}) {
    if (number >= 1 && number <= 0x1p53 && number == std::floor(number)) continue;
    throw InputError("{} gives no sample rate as a ratio of whole numbers", file.string());
  }
  return {static_cast<Index>(numerator), static_cast<Index>(denominator)};
}

Index converted(Index sample, const Clock& from, const Clock& to) {
  if (from.same_rate(to)) return sample;
  // A long double holds either count exactly.
  const long double ratio = static_cast<long double>(to.numerator) * from.denominator /
                            (static_cast<long double>(to.denominator) * from.numerator);
  return std::llround(std::clamp<long double>(ratio * sample, 0, kLastSample));
}

hdf5::Id open_records(const fs::path& path) {
  hdf5::Id file = hdf5::open_file(path);
  H5G_info_t root{};
  hdf5::check(H5Gget_info(*file, &root));
  // Each record is read once, but the library would keep them all, at many times their size. Its
  // cache needs room only for the index of their names.
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  hdf5::check(H5Fget_mdc_config(*file, &cache));
  cache.set_initial_size = true;
  cache.initial_size = std::min<hsize_t>(256 * kKiB + 48 * root.nlinks, 64 * kMiB);
  cache.min_size = cache.max_size = cache.initial_size;
  hdf5::check(H5Fset_mdc_config(*file, &cache));
  return file;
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
