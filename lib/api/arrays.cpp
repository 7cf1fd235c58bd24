#include "api/arrays.hpp"

#include <cstring>

#include "core/error.hpp"

namespace gpuproc::api {

SourcePtr source_of(const std::string& name, const Samples& samples) {
  if (samples.data == nullptr) throw InputError("{} has no data", name);
  const Shape& shape = samples.shape;
  if (shape.empty() || *std::min_element(shape.begin(), shape.end()) < 1 ||
      element_count(shape) == kHuge) {
    throw InputError("{} has the shape {}, which is empty or too large", name, to_string(shape));
  }
  const std::shared_ptr<const void> borrowed(std::shared_ptr<const void>(), samples.data);
  return memory_source({name, shape, native_encoding(ElementType::complex64)}, borrowed);
}

Index ArraySink::find(const std::string& dataset) const {
  for (Index i = 0; i < length_of(layout_.datasets); ++i) {
    if (layout_.datasets[i].name != dataset) continue;
    if (element_count(layout_.shape(layout_.datasets[i])) == kHuge) throw std::bad_alloc();
    return i;
  }
  throw InternalError("the operation has no dataset '{}'", dataset);
}

void ArraySink::write(const Block& block, const std::byte* data) {
  const auto target = targets_.find(block.dataset);
  if (target == targets_.end()) return;
  const Dataset& dataset = layout_.datasets[block.dataset];
  const Index size = size_of(dataset.type);
  const Index length = layout_.entry_length(dataset);
  const Index bytes = block.columns.size() * size;
  for (Index entry = block.entries.begin; entry < block.entries.end; ++entry, data += bytes) {
    std::memcpy(target->second + (entry * length + block.columns.begin) * size, data, bytes);
  }
}

}  // namespace gpuproc::api
