#pragma once

#include "core/attributes.hpp"
#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Reads the attributes that are one real number or one text, and skips all others.
[[nodiscard]] Attributes read_attributes(hid_t object);
[[nodiscard]] inline Attributes read_attributes(const H5::H5Object& object) {
  return read_attributes(object.getId());
}

[[nodiscard]] bool has_attribute(hid_t object, const char* name);
/// Empty unless there is such an attribute, and it is one text.
[[nodiscard]] std::string text_attribute(hid_t object, const char* name);

void write_attributes(const H5::H5Object& object, const Attributes& attributes);

/// The values of a dataset that is one text or a short list of them; none for any other.
[[nodiscard]] std::vector<std::string> read_texts(hid_t dataset);

}  // namespace gpuproc::hdf5
