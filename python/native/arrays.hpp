#pragma once

#include <nanobind/nanobind.h>

#include "io/memory/array_set.hpp"

/// Between NumPy's arrays and the memory format.
namespace gpuproc::python {

/// Bytes that are not UTF-8 become U+FFFD, as they do in files.
[[nodiscard]] nanobind::str as_str(const std::string& text);
[[nodiscard]] nanobind::dict as_dict(const Attributes& attributes);

/// Reads `array` where it is, so the caller must keep it. Throws InputError for other than numbers.
[[nodiscard]] MemoryArray view_of(const std::string& name, nanobind::handle array);

/// An output's array, which then shares its pages with NumPy.
[[nodiscard]] nanobind::object as_numpy(const MemoryArray& array);

}  // namespace gpuproc::python
