#include "selftest/strict_sink.hpp"

#include <cstring>

#include "core/error.hpp"

namespace gpuproc {

StrictSink::StrictSink(Layout layout) : layout_(std::move(layout)) {
  for (const Dataset& dataset : layout_.datasets) {
    const Index count = element_count(layout_.shape(dataset));
    arrays_.push_back(
        {std::vector<std::byte>(count * size_of(dataset.type)), std::vector<char>(count)});
  }
}

void StrictSink::write(const Block& block, const std::byte* data) {
  const Dataset& dataset = layout_.datasets.at(block.dataset);
  Array& array = arrays_.at(block.dataset);
  const Index length = layout_.entry_length(dataset);
  const Index size = size_of(dataset.type);
  const Index width = block.columns.size();
  if (block.columns.end > length || block.entries.end * length > length_of(array.written)) {
    throw InternalError("/{} was written past its end", dataset.name);
  }
  for (Index entry = block.entries.begin; entry < block.entries.end; ++entry) {
    const Index first = entry * length + block.columns.begin;
    char* written = array.written.data() + first;
    if (std::memchr(written, 1, width) != nullptr) {
      throw InternalError("row {} of /{} was written twice", entry, dataset.name);
    }
    std::memset(written, 1, width);
    std::memcpy(array.bytes.data() + first * size, data, width * size);
    data += width * size;
  }
}

void StrictSink::close() {
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const std::vector<char>& written = arrays_[i].written;
    if (std::find(written.begin(), written.end(), 0) != written.end()) {
      throw InternalError("part of /{} was never written", layout_.datasets[i].name);
    }
  }
}

std::span<const std::byte> StrictSink::bytes(const std::string& dataset) const {
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (layout_.datasets[i].name == dataset) return arrays_[i].bytes;
  }
  throw InternalError("the output has no dataset /{}", dataset);
}

}  // namespace gpuproc
