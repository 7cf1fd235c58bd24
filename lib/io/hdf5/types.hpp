#pragma once

#include <optional>
#include <string>

#include "core/encoding.hpp"
#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Nothing if `type` is not a real or complex number that we know.
[[nodiscard]] std::optional<Encoding> encoding_of(const H5::DataType& type);

/// For people: "complex64", "compound {x, y}", "string".
[[nodiscard]] std::string describe(const H5::DataType& type);

/// Complex types are the {r, i} compound that h5py maps to NumPy's.
[[nodiscard]] H5::DataType output_type(ElementType type);

}  // namespace gpuproc::hdf5
