#pragma once

#include <optional>
#include <string>

#include "core/encoding.hpp"
#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Nothing if `type` is not a real or complex number that we know. An array of two real numbers
/// counts as complex.
[[nodiscard]] std::optional<Encoding> encoding_of(hid_t type);
[[nodiscard]] std::optional<Encoding> encoding_of(const H5::DataType& type);

/// For people: "complex64", "compound {x, y}", "string".
[[nodiscard]] std::string describe(hid_t type);

/// Throws the InputError for a dataset whose type has no encoding.
[[noreturn]] void refuse_type(const std::string& dataset, const std::string& type);

/// Complex types are the {r, i} compound that h5py maps to NumPy's.
[[nodiscard]] H5::DataType output_type(ElementType type);

}  // namespace gpuproc::hdf5
