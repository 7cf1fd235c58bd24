#pragma once

#include <functional>
#include <vector>

#include "core/layout.hpp"
#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Says how one dataset of a layout is stored: contiguous, chunked or virtual. Floating values get
/// NaN as their fill value afterwards.
using StorageOf = std::function<H5::DSetCreatPropList(const Dataset&)>;

/// Adds all of `layout` to `file` but its datasets' values: attributes, axes as dimension scales,
/// and the datasets, which it returns in order. Axes that the file has already are shared.
/// The file's attribute `complex_names`, if it has one, names the members of complex values.
std::vector<H5::DataSet> write_skeleton(H5::H5File& file, const Layout& layout,
                                        const StorageOf& storage_of);

}  // namespace gpuproc::hdf5
