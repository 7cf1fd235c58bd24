#pragma once

#include <nanobind/nanobind.h>

#include "io/memory/array_set.hpp"

/// Between DLPack's arrays on a GPU and the memory format.
namespace gpuproc::python {

void bind_tensors(nanobind::module_& module);

[[nodiscard]] bool is_tensor(nanobind::handle object);
/// Reads `tensor` where it is, so the caller must keep it.
[[nodiscard]] MemoryArray view_of_tensor(nanobind::handle tensor);
/// An output's array on that GPU, which then shares its memory.
[[nodiscard]] nanobind::object as_tensor(const MemoryArray& array, int gpu);

}  // namespace gpuproc::python
