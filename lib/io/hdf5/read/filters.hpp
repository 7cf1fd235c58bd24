#pragma once

#include <string>
#include <vector>

#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

struct StorageFilter {
  H5Z_filter_t id;
  std::string name;
  unsigned first_parameter;
};

/// A dataset's filters, in the order in which the writer applied them. `storage` is the dataset's
/// creation list.
[[nodiscard]] std::vector<StorageFilter> filters_of(hid_t storage);

/// Throws an InputError that names the first filter for which this HDF5 has no decoder.
void require_filters(const std::vector<StorageFilter>& filters, const std::string& dataset);

}  // namespace gpuproc::hdf5
