#include "io/read/tiled_source.hpp"

#include <algorithm>

#include "io/read/boxes.hpp"

namespace gpuproc {

StoredArray in_tiles(const SourcePtr& raw, const std::vector<FileExtent>& extents,
                     const ContextPtr& context) {
  const Shape& shape = raw->shape();
  const Index stride = raw->encoding().stride;
  // Under a tight limit the tiles are narrower, so that the cache still holds two bands of them.
  const Index row_bytes = element_count(shape) / shape.back() * stride;
  const Index rows = std::clamp<Index>(context->max_memory / 8 / row_bytes, divide_up(128, stride),
                                       divide_up(2 * kKiB, stride));
  Shape tile(shape.size());
  Index room = divide_up(256 * kKiB, stride);
  for (std::size_t axis = shape.size(); axis-- > 0; room /= tile[axis]) {
    const Index most = axis + 1 == shape.size() ? rows : room;
    tile[axis] = std::clamp<Index>(most, 1, shape[axis]);
  }
  const auto load = [=](const Box& inside, StoredChunk& chunk) {
    std::byte* out = chunk.allocate(element_count(tile) * stride).data();
    for_each_common_run(inside, whole_box(shape), {inside.start, tile},
                        [&](Index from, Index to, Index count) {
                          read_extents(extents, from * stride, count * stride, out + to * stride);
                        });
    return StoredChunk::Form::plain;
  };
  return chunked_source({raw->name(), shape, raw->encoding()},
                        {.chunk = tile, .column_major = true, .load = load, .bypass = raw},
                        context);
}

}  // namespace gpuproc
