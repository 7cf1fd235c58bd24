#pragma once

#include "core/attributes.hpp"
#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Those that are one real number or one text; others are passed over.
[[nodiscard]] Attributes read_attributes(const H5::H5Object& object);

void write_attributes(const H5::H5Object& object, const Attributes& attributes);

}  // namespace gpuproc::hdf5
