#include "ops/step_input.hpp"

#include "core/error.hpp"
#include "kernels/gather/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc {

void gather(const DeviceBox& box, ElementType type, std::byte* to, Stream& stream) {
  const Encoding& encoding = box.encoding;
  GatherKernel kernel{.from = box.first,
                      .scalar = encoding.scalar,
                      .is_complex = encoding.is_complex(),
                      .axes = 0,
                      .elements = element_count(box.count),
                      .type = type,
                      .to = to};
  if (kernel.elements == 0) return;
  if (is_integer(type) || (encoding.is_complex() && !is_complex(type))) {
    throw InternalError("{} cannot be read as that type", to_string(encoding));
  }
  // Axes that run on into each other count as one, which spares the kernel its divisions.
  for (std::size_t axis = 0; axis < box.count.size(); ++axis) {
    const Index count = box.count[axis];
    if (count == 1) continue;
    if (kernel.axes == 0 || kernel.strides.at(kernel.axes - 1) != count * box.strides[axis]) {
      kernel.counts.at(kernel.axes++) = 1;
    }
    kernel.counts.at(kernel.axes - 1) *= count;
    kernel.strides.at(kernel.axes - 1) = box.strides[axis];
  }
  kernel.axes = std::max(kernel.axes, 1);
  const bool is_dense = kernel.axes == 1 && kernel.strides[0] == size_of(type);
  if (is_dense && encoding == native_encoding(type)) {
    return stream.copy(to, box.first, kernel.elements * size_of(type));
  }
  launch(stream, kernel);
}

Index step_factor(const Source& source, const Device& device) {
  return source.is_on(device) ? 4 : 1;
}

void StepInput::read(const Source& source, const Box& box, ElementType type, Index offset) {
  if (std::optional<DeviceBox> there = source.on_device(box); there && there->device == device_) {
    return pending_.push_back({std::move(*there), type, offset});
  }
  source.read(box, type, staging_ + offset);
  uploaded_bytes_ = std::max(uploaded_bytes_, offset + element_count(box.count) * size_of(type));
}

void StepInput::read_flat(const Source& source, Range flat, ElementType type, Index offset) {
  for_each_box(source.shape(), flat, [&](const Box& box, Index before) {
    read(source, box, type, offset + before * size_of(type));
  });
}

void StepInput::complete(const StepMemory& memory, Stream& stream) const {
  for (const auto& [box, type, offset] : pending_) gather(box, type, memory.input + offset, stream);
}

}  // namespace gpuproc
