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

/// The type of a number's real part; a real type is its own.
[[nodiscard]] Id component_of(hid_t type);
/// A real or complex `type` with other components, and its own names for them.
[[nodiscard]] Id with_component(hid_t type, hid_t component);
/// `stored`, unless it has integers that do not fill 1, 2, 4 or 8 bytes, such as 12-bit ones. Then
/// it is a type into which the library converts them.
[[nodiscard]] Id readable_type(hid_t stored);

[[nodiscard]] bool is_signed_integer(Scalar scalar);

/// Names a type for people: "complex64", "compound {x, y}", "string".
[[nodiscard]] std::string describe(hid_t type);

/// Throws the InputError for a dataset whose type has no encoding.
[[noreturn]] void refuse_type(const std::string& dataset, const std::string& type);

/// Complex types are compounds of two members with these `names`. h5py maps {r, i} to NumPy's.
[[nodiscard]] H5::DataType output_type(ElementType type, const std::string& names = "r,i");

}  // namespace gpuproc::hdf5
