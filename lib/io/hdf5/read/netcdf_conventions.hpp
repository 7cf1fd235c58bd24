#pragma once

#include "io/hdf5/read/dataset_source.hpp"
#include "io/read/packed_values.hpp"

namespace gpuproc::hdf5 {

/// What netCDF's attributes say about a dataset's missing values, sign and scale, by the rules of
/// netCDF4-python. Call it under the library's lock.
[[nodiscard]] Packed netcdf_packing(const OpenDataset& dataset);

}  // namespace gpuproc::hdf5
