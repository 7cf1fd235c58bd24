#include "io/hdf5/read/filters.hpp"

#include <array>

namespace gpuproc::hdf5 {
namespace {

struct KnownFilter {
  H5Z_filter_t id;
  const char* name;
  const char* debian_package;
};

/// Files need not record a filter's name, and some record a sentence.
constexpr std::array<KnownFilter, 9> kKnown{{
    {H5Z_FILTER_SZIP, "szip", nullptr},
    {307, "bzip2", "hdf5-filter-plugin"},
    {32000, "lzf", "bitshuffle"},
    {32001, "blosc", "hdf5-filter-plugin-blosc-serial"},
    {32004, "lz4", "hdf5-filter-plugin"},
    {32008, "bitshuffle", "bitshuffle"},
    {32013, "zfp", nullptr},
    {32015, "zstd", nullptr},
    {32026, "blosc2", nullptr},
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
    const std::string debian = facts != nullptr && facts->debian_package != nullptr
                                   ? fmt::format("Debian: {}; ", facts->debian_package)
                                   : "";
    throw InputError(
        "{} needs the HDF5 filter '{}' (id {}), which is not installed; install its plug-in "
        "({}conda: hdf5plugin) and set HDF5_PLUGIN_PATH to its folder",
        dataset, filter.name, filter.id, debian);
  }
}

}  // namespace gpuproc::hdf5
