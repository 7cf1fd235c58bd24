#include "core/source.hpp"

#include "core/error.hpp"

namespace gpuproc {
namespace {

class MemorySource final : public Source {
 public:
  MemorySource(ArrayInfo info, std::shared_ptr<const void> data, Shape strides)
      : Source(std::move(info)), data_(std::move(data)), strides_(std::move(strides)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    for (std::size_t axis = 0; axis < shape().size(); ++axis) {
      if (box.start[axis] < 0 || box.start[axis] + box.count[axis] > shape()[axis]) {
        throw InternalError("{}: a read leaves the array", name());
      }
    }
    if (!strides_.empty()) return read_strided(box, type, out);
    const Decoder decode(encoding(), type);
    const Runs runs(shape(), box);
    const auto* stored = static_cast<const std::byte*>(data_.get());
    for (Index run = 0; run < runs.count(); ++run) {
      decode(stored + runs.offset(run) * decode.stored_size(), runs.length(),
             out + run * runs.length() * decode.decoded_size());
    }
  }

 private:
  /// A row at a time. To the decoder, the space between its elements is padding.
  void read_strided(const Box& box, ElementType type, std::byte* out) const {
    Encoding spaced = encoding();
    spaced.stride = strides_.back();
    const Decoder decode(spaced, type);
    const Index length = box.count.back();
    for (Index first = 0; first < element_count(box.count); first += length) {
      Index offset = 0;
      for (Index axis = length_of(strides_) - 1, rest = first; axis >= 0; --axis) {
        offset += (box.start[axis] + rest % box.count[axis]) * strides_[axis];
        rest /= box.count[axis];
      }
      decode(static_cast<const std::byte*>(data_.get()) + offset, length,
             out + first * size_of(type));
    }
  }

  std::shared_ptr<const void> data_;
  Shape strides_;
};

}  // namespace

void read_flat(const Source& source, Range flat, ElementType type, std::byte* out) {
  for_each_box(source.shape(), flat, [&](const Box& box, Index before) {
    source.read(box, type, out + before * size_of(type));
  });
}

bool is_vector(const Shape& shape) {
  return shape.size() <= 1 || (shape.size() == 2 && (shape[0] == 1 || shape[1] == 1));
}

std::vector<double> read_real_vector(const Source& source, Index limit) {
  if (!is_vector(source.shape()) || source.encoding().is_complex()) {
    throw InputError("{} is {} of shape {}, but must be a real vector", source.name(),
                     to_string(source.encoding()), to_string(source.shape()));
  }
  if (element_count(source.shape()) > limit) {
    throw InputError("{} has {} values; the limit is {}", source.name(),
                     element_count(source.shape()), limit);
  }
  return read_all<double>(source);
}

SourcePtr memory_source(ArrayInfo info, std::shared_ptr<const void> data, Shape strides) {
  return std::make_shared<MemorySource>(std::move(info), std::move(data), std::move(strides));
}

}  // namespace gpuproc
