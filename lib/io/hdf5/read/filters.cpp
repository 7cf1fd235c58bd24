#include "io/hdf5/read/filters.hpp"

#include <array>

namespace gpuproc::hdf5 {
namespace {

struct KnownFilter {
  H5Z_filter_t id;
  const char* name;
  /// The packages that hold the filter's plug-in; null for a filter that is built into HDF5.
  const char* packages;
};

/// Files need not record a filter's name, and some record a sentence.
constexpr std::array<KnownFilter, 9> kKnown{{
    {H5Z_FILTER_SZIP, "szip", nullptr},
    {307, "bzip2", "Debian: hdf5-filter-plugin; conda: hdf5plugin"},
    {32000, "lzf", "Debian: bitshuffle"},
    {32001, "blosc", "Debian: hdf5-filter-plugin-blosc-serial; conda: hdf5plugin"},
    {32004, "lz4", "Debian: hdf5-filter-plugin; conda: hdf5plugin"},
    {32008, "bitshuffle", "Debian: bitshuffle; conda: hdf5plugin"},
    {32013, "zfp", "conda: hdf5plugin"},
    {32015, "zstd", "conda: hdf5plugin"},
    {32026, "blosc2", "conda: hdf5plugin"},
}};

const KnownFilter* known(H5Z_filter_t id) {
  for (const KnownFilter& filter : kKnown) {
    if (filter.id == id) return &filter;
  }
  return nullptr;
}

}  // namespace

std::vector<StorageFilter> filters_of(hid_t storage) {
  std::vector<StorageFilter> filters;
  for (int i = 0, count = check(H5Pget_nfilters(storage)); i < count; ++i) {
    std::array<char, 64> name{};
    std::size_t parameters = 1;
    StorageFilter filter{};
    filter.id = check(H5Pget_filter2(storage, i, nullptr, &parameters, &filter.first_parameter,
                                     name.size() - 1, name.data(), nullptr));
    filter.name = known(filter.id) != nullptr ? known(filter.id)->name : name.data();
    if (filter.name.empty()) filter.name = fmt::format("filter {}", filter.id);
    filters.push_back(std::move(filter));
  }
  return filters;
}

void require_filters(const std::vector<StorageFilter>& filters, const std::string& dataset) {
  for (const StorageFilter& filter : filters) {
    if (H5Zfilter_avail(filter.id) > 0) continue;
    const KnownFilter* facts = known(filter.id);
    std::string remedy = "build gpuproc on an HDF5 that has it";
    if (facts == nullptr || facts->packages != nullptr) {
      remedy = fmt::format("install its plug-in{} and set HDF5_PLUGIN_PATH to its folder",
                           facts != nullptr ? fmt::format(" ({})", facts->packages) : "");
    }
    throw InputError(
        "{} needs the HDF5 filter '{}' (id {}), which is not installed; {}, or copy the dataset "
        "without the filter in a program that reads it{}",
        dataset, filter.name, filter.id, remedy, filter.name == "lzf" ? ", such as h5py" : "");
  }
}

}  // namespace gpuproc::hdf5
