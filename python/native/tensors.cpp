#include "python/native/tensors.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <future>

#include "core/error.hpp"
#include "device/gpus.hpp"
#include "python/native/arrays.hpp"

namespace nb = nanobind;

namespace gpuproc::python {
namespace {

/// Keeps an array on a GPU alive.
struct Tensor {
  nb::ndarray<nb::ro> array;

  [[nodiscard]] const std::byte* first() const {
    return static_cast<const std::byte*>(array.data());
  }
  [[nodiscard]] Shape shape() const {
    return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
  }
  /// In bytes.
  [[nodiscard]] Shape strides() const {
    Shape strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
    for (Index& stride : strides) stride *= static_cast<Index>(array.itemsize());
    return strides;
  }
  /// As NumPy spells it, such as "c8"; empty if our kernels do not take it.
  [[nodiscard]] std::string type() const {
    using Code = nb::dlpack::dtype_code;
    const std::size_t size = array.itemsize();
    switch (static_cast<Code>(array.dtype().code)) {
      case Code::Int:
        return fmt::format("i{}", size);
      case Code::UInt:
      case Code::Bool:
        return fmt::format("u{}", size);
      case Code::Float:
        return size >= 4 ? fmt::format("f{}", size) : "";
      case Code::Complex:
        return size >= 8 ? fmt::format("c{}", size) : "";
      default:
        return "";
    }
  }
};

/// A view of what `owner` keeps, whose first element is `offset` bytes after the tensor's.
nb::ndarray<nb::array_api> view_for_others(nb::handle owner, Index offset, const Shape& shape,
                                           Shape strides) {
  const nb::ndarray<nb::ro>& array = nb::cast<const Tensor&>(owner).array;
  for (Index& stride : strides) stride /= static_cast<Index>(array.itemsize());
  const std::vector<std::size_t> counts(shape.begin(), shape.end());
  // Only outputs are passed on, and they are the caller's to change.
  auto* first = const_cast<std::byte*>(nb::cast<const Tensor&>(owner).first());  // NOLINT
  return {first + offset, counts.size(), counts.data(),       owner,
          strides.data(), array.dtype(), array.device_type(), array.device_id()};
}

void download(const Tensor& tensor, Index offset, const nb::ndarray<nb::c_contig>& to) {
  // On a thread of its own, so that the caller keeps its current GPU.
  std::async(std::launch::async, copy_from_gpu, tensor.array.device_id(), to.data(),
             tensor.first() + offset, static_cast<Index>(to.nbytes()))
      .get();
}

}  // namespace

void bind_tensors(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def_prop_ro("gpu", [](const Tensor& tensor) { return tensor.array.device_id(); })
      .def_prop_ro("address",
                   [](const Tensor& tensor) { return reinterpret_cast<Index>(tensor.first()); })
      .def_prop_ro("shape", &Tensor::shape)
      .def_prop_ro("strides", &Tensor::strides)
      .def_prop_ro("type", &Tensor::type)
      .def("view", view_for_others)
      .def("download", download, nb::call_guard<nb::gil_scoped_release>());
}

bool is_tensor(nb::handle object) { return nb::isinstance<Tensor>(object); }

MemoryArray view_of_tensor(nb::handle tensor) {
  const auto& held = nb::cast<const Tensor&>(tensor);
  const nb::object type = nb::module_::import_("numpy").attr("dtype")(held.type());
  return {.data = held.first(),
          .shape = held.shape(),
          .encoding = encoding_of(type).value(),
          .strides = held.strides(),
          .on_device = true};
}

nb::object as_tensor(const MemoryArray& array, int gpu) {
  return nb::cast(Tensor{sharing_pages<nb::ro>(array, nb::device::cuda::value, gpu)});
}

}  // namespace gpuproc::python
