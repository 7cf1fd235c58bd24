#include "io/digital_rf/metadata.hpp"

#include <charconv>
#include <cmath>

#include "io/hdf5/read/open_file.hpp"

// Digital Metadata is a tree of files DATE/NAME@SECOND.h5. Each has a group for each record, which
// is named by its sample.
namespace gpuproc::digital_rf {
namespace {

namespace fs = std::filesystem;

std::optional<Index> number_in_name(std::string_view name) {
  Index number = 0;
  const auto [end, error] = std::from_chars(name.begin(), name.end(), number);
  return error == std::errc() && end == name.end() ? std::optional(number) : std::nullopt;
}

/// The entries of `folder`, the latest first; none if it is missing. Seconds have ten digits from
/// 2001 on, and fewer before.
std::vector<fs::path> latest_first(const fs::path& folder) {
  std::error_code missing;
  std::vector<fs::path> paths(fs::directory_iterator(folder, missing), {});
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

std::vector<Index> records_latest_first(hid_t file) {
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* /*link*/,
                          void* list) -> herr_t {
    if (const auto sample = number_in_name(name)) {
      static_cast<std::vector<Index>*>(list)->push_back(*sample);
    }
    return 0;
  };
  std::vector<Index> samples;
  hdf5::check(H5Literate(file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &samples));
  std::ranges::sort(samples, std::greater());
  return samples;
}

/// NaN if the record has none.
double frequency_in(const fs::path& path, hid_t file, Index record, const Signal& signal) {
  const std::string name = fmt::format("/{}/center_frequencies", record);
  if (hdf5::check(H5Lexists(file, name.c_str(), H5P_DEFAULT)) == 0) return NAN;
  const H5::DataSet field(*hdf5::Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT)));
  const Index count = element_count(hdf5::shape_of(field.getSpace()));
  if (count != 1 && count != signal.channel->subchannels()) {
    throw InputError("{}:{} has {} values, for {} subchannels", path.string(), name, count,
                     signal.channel->subchannels());
  }
  std::vector<double> hertz(count);
  field.read(hertz.data(), H5::PredType::NATIVE_DOUBLE);
  return hertz[count == 1 ? 0 : signal.subchannel];
}

}  // namespace

std::set<double> centre_frequencies(const Signal& signal, Range samples) {
  const Index last_second = signal.channel->clock().millisecond_of(samples.end) / 1000;
  std::set<double> found;
  for (const fs::path& folder : latest_first(signal.channel->path() / "metadata")) {
    for (const fs::path& path : latest_first(folder)) {
      if (second_of(path).value_or(kHuge) > last_second) continue;
      const bool reached_start = hdf5::guarded(Fault::input, "cannot read " + path.string(), [&] {
        const hdf5::Id file = hdf5::open_file(path);
        for (const Index record : records_latest_first(*file)) {
          if (record >= samples.end) continue;
          const double hertz = frequency_in(path, *file, record, signal);
          if (!std::isnan(hertz)) found.insert(hertz);
          if (record <= samples.begin) return true;
        }
        return false;
      });
      if (reached_start) return found;
    }
  }
  return found;
}

}  // namespace gpuproc::digital_rf
