#include "io/read/boxes.hpp"

#include <cstring>

namespace gpuproc {

Box intersect(const Box& a, const Box& b) {
  Box common = a;
  for (std::size_t axis = 0; axis < a.start.size(); ++axis) {
    const Range range = intersect(Range{a.start[axis], a.start[axis] + a.count[axis]},
                                  Range{b.start[axis], b.start[axis] + b.count[axis]});
    common.start[axis] = range.begin;
    common.count[axis] = range.size();
  }
  return common;
}

void for_each_slab(const Box& box, Index most,
                   const std::function<void(const Box&, Index)>& visit) {
  const Index total = element_count(box.count);
  if (total == 0) return;
  if (total <= most) return visit(box, 0);
  Index inner = total;
  std::size_t cut = 0;
  for (inner /= box.count[0]; inner > most; inner /= box.count[cut]) ++cut;
  Box slab = box;
  for (Index before = 0; before < total; before += slab.count[cut] * inner) {
    Index rest = before / inner;
    for (std::size_t axis = cut + 1; axis-- > 0; rest /= box.count[axis]) {
      const Index position = rest % box.count[axis];
      slab.start[axis] = box.start[axis] + position;
      slab.count[axis] = axis == cut ? std::min(most / inner, box.count[axis] - position) : 1;
    }
    visit(slab, before);
  }
}

void for_each_common_run(const Box& part, const Box& from, const Box& to,
                         const std::function<void(Index, Index, Index)>& copy) {
  struct Dimension {
    Index count;
    Index from_stride;
    Index to_stride;
    Index position = 0;
  };
  if (element_count(part.count) == 0) return;
  std::vector<Dimension> outer;  // Innermost first.
  Index from_offset = 0;
  Index to_offset = 0;
  Index from_stride = 1;
  Index to_stride = 1;
  Index length = 1;
  for (std::size_t axis = part.count.size(); axis-- > 0;) {
    from_offset += (part.start[axis] - from.start[axis]) * from_stride;
    to_offset += (part.start[axis] - to.start[axis]) * to_stride;
    if (from_stride == length && to_stride == length) {
      length *= part.count[axis];
    } else {
      outer.push_back({part.count[axis], from_stride, to_stride});
    }
    from_stride *= from.count[axis];
    to_stride *= to.count[axis];
  }
  for (bool more = true; more;) {
    copy(from_offset, to_offset, length);
    more = false;
    for (Dimension& dimension : outer) {
      more = ++dimension.position < dimension.count;
      const Index step = more ? 1 : 1 - dimension.count;
      from_offset += step * dimension.from_stride;
      to_offset += step * dimension.to_stride;
      if (more) break;
      dimension.position = 0;
    }
  }
}

void repeat_element(std::byte* out, Index size, Index count) {
  for (Index done = 1; done < count; done *= 2) {
    std::memcpy(out + done * size, out, std::min(done, count - done) * size);
  }
}

}  // namespace gpuproc
