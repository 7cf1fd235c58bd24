#include "python/native/arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core/error.hpp"

namespace nb = nanobind;

namespace gpuproc::python {
namespace {

/// NumPy's kind and size of each Scalar, in their order.
constexpr std::array<std::string_view, 11> kScalars{"i1", "u1", "i2", "u2", "i4", "u4",
                                                    "i8", "u8", "f2", "f4", "f8"};

std::optional<Encoding> plain_encoding(nb::handle type) {
  const auto kind = nb::cast<char>(type.attr("kind"));
  const auto size = nb::cast<Index>(type.attr("itemsize"));
  const std::string scalar = kind == 'c'   ? fmt::format("f{}", size / 2)
                             : kind == 'b' ? "u1"
                                           : fmt::format("{}{}", kind, size);
  const auto* found = std::ranges::find(kScalars, scalar);
  if (found == kScalars.end()) return std::nullopt;
  return Encoding{.scalar = static_cast<Scalar>(found - kScalars.begin()),
                  .swapped = !nb::cast<bool>(type.attr("isnative")),
                  .stride = size,
                  .imaginary_offset = kind == 'c' ? std::optional(size / 2) : std::nullopt};
}

}  // namespace

// NumPy has no complex integers, so h5py and others make them records.
std::optional<Encoding> encoding_of(nb::handle type) {
  if (type.attr("names").is_none()) return plain_encoding(type);
  auto names = nb::cast<std::vector<std::string>>(type.attr("names"));
  if (names.size() != 2) return std::nullopt;
  if (!are_complex_parts(names[0], names[1])) std::swap(names[0], names[1]);
  const nb::object real = type.attr("fields")[names[0].c_str()];
  const nb::object imaginary = type.attr("fields")[names[1].c_str()];
  std::optional<Encoding> encoding = plain_encoding(real[0]);
  if (!are_complex_parts(names[0], names[1]) || !encoding || encoding->is_complex() ||
      encoding != plain_encoding(imaginary[0])) {
    return std::nullopt;
  }
  encoding->stride = nb::cast<Index>(type.attr("itemsize"));
  encoding->real_offset = nb::cast<Index>(real[1]);
  encoding->imaginary_offset = nb::cast<Index>(imaginary[1]);
  return encoding;
}

nb::str as_str(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), length_of(text), "replace"));
}

nb::dict as_dict(const Attributes& attributes) {
  nb::dict all;
  for (const auto& [name, value] : attributes) {
    const auto* text = std::get_if<std::string>(&value);
    all[as_str(name)] = text != nullptr ? as_str(*text) : nb::cast(value);
  }
  return all;
}

MemoryArray view_of(const std::string& name, nb::handle array) {
  const std::optional<Encoding> encoding = encoding_of(array.attr("dtype"));
  if (!encoding) {
    throw InputError("{} has the type {}, which is no real or complex layout that we know", name,
                     nb::str(nb::handle(array.attr("dtype"))).c_str());
  }
  const nb::object address = array.attr("ctypes").attr("data");
  return {.data = PyLong_AsVoidPtr(address.ptr()),
          .shape = nb::cast<Shape>(array.attr("shape")),
          .encoding = *encoding,
          .strides = nb::cast<bool>(array.attr("flags").attr("c_contiguous"))
                         ? Shape()
                         : nb::cast<Shape>(array.attr("strides"))};
}

nb::dlpack::dtype dlpack_type(const Encoding& stored) {
  using Code = nb::dlpack::dtype_code;
  const Code code = stored.is_complex()              ? Code::Complex
                    : stored.scalar == Scalar::uint8 ? Code::UInt
                    : is_integer(stored.scalar)      ? Code::Int
                                                     : Code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * stored.stride), 1};
}

nb::object as_numpy(const MemoryArray& array) {
  return nb::cast(sharing_pages<nb::numpy>(array, nb::device::cpu::value, 0));
}

}  // namespace gpuproc::python
