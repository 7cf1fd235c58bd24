#pragma once

#include <nanobind/ndarray.h>

#include "io/memory/array_set.hpp"

/// Between NumPy's arrays and the memory format.
namespace gpuproc::python {

/// Bytes that are not UTF-8 become U+FFFD, as they do in files.
[[nodiscard]] nanobind::str as_str(const std::string& text);
[[nodiscard]] nanobind::dict as_dict(const Attributes& attributes);

/// Takes a numpy.dtype, and gives nothing unless that holds numbers.
[[nodiscard]] std::optional<Encoding> encoding_of(nanobind::handle type);

/// Reads `array` where it is, so the caller must keep it. Throws InputError for other than numbers.
[[nodiscard]] MemoryArray view_of(const std::string& name, nanobind::handle array);

[[nodiscard]] nanobind::dlpack::dtype dlpack_type(const Encoding& stored);

/// An output's array, which then shares its pages with Python.
template <class Kind>
[[nodiscard]] nanobind::ndarray<Kind> sharing_pages(const MemoryArray& array, int device_type,
                                                    int device_number) {
  const nanobind::capsule owner(new std::shared_ptr<void>(array.pages), [](void* pages) noexcept {
    delete static_cast<std::shared_ptr<void>*>(pages);
  });
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  return {array.pages.get(),           shape.size(), shape.data(), owner, nullptr,
          dlpack_type(array.encoding), device_type,  device_number};
}

[[nodiscard]] nanobind::object as_numpy(const MemoryArray& array);

}  // namespace gpuproc::python
