#include "api/arrays.hpp"

#include "core/error.hpp"
#include "io/memory/array_set.hpp"

namespace gpuproc::api {
namespace {

static_assert(static_cast<int>(Scalar::float64) == static_cast<int>(gpuproc::Scalar::float64));

MemoryArray array_of(const std::string& name, const ArrayView& view) {
  if (view.data == nullptr) throw InputError("{} has no data", name);
  if (std::ranges::any_of(view.shape, [](Index size) { return size < 1; }) ||
      element_count(view.shape) == kHuge) {
    throw InputError("{} has the shape {}, which is empty or too large", name,
                     to_string(view.shape));
  }
  if (!view.strides.empty() && view.strides.size() != view.shape.size()) {
    throw InputError("{} has {} dimensions, but {} strides", name, view.shape.size(),
                     view.strides.size());
  }
  Encoding encoding{.scalar = static_cast<gpuproc::Scalar>(view.scalar)};
  encoding.stride = size_of(encoding.scalar) * (view.complex ? 2 : 1);
  if (view.complex) encoding.imaginary_offset = size_of(encoding.scalar);
  return {view.data, view.shape, encoding, view.strides};
}

}  // namespace

Place place_of(const Input& input) {
  if (const auto* path = std::get_if<std::string>(&input)) return {*path};
  ArraySet set;
  for (const auto& [name, view] : std::get<Arrays>(input)) {
    set.arrays[name.substr(name.starts_with('/') ? 1 : 0)] = array_of(name, view);
  }
  return place_in_memory(std::move(set));
}

void take_datasets(ArraySet& output, Result& result) {
  result.attributes = output.attributes;
  for (auto& [name, array] : output.arrays) {
    result.datasets[name] = {std::move(array.owned), array.shape, array.axes, array.attributes};
  }
}

}  // namespace gpuproc::api
