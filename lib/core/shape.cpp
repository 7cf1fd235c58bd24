#include "core/shape.hpp"

#include "core/text.hpp"

namespace gpuproc {

Index element_count(const Shape& shape) {
  Index count = 1;
  for (const Index size : shape) count = capped_product(count, size);
  return count;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const Index size : shape) sizes.push_back(std::to_string(size));
  return "(" + join(sizes, ", ") + ")";
}

Box whole_box(const Shape& shape) { return {Shape(shape.size(), 0), shape}; }

Box matrix_box(Range rows, Range columns) {
  return {{rows.begin, columns.begin}, {rows.size(), columns.size()}};
}

void for_each_box(const Shape& shape, Range flat,
                  const std::function<void(const Box&, Index)>& visit) {
  for (Index position = flat.begin; position < flat.end;) {
    Box box{Shape(shape.size()), Shape(shape.size(), 1)};
    Index rest = position;
    Index elements = 1;
    bool growing = true;  // A box grows outwards only while its inner dimensions are whole.
    for (Index axis = length_of(shape) - 1; axis >= 0; --axis) {
      box.start[axis] = rest % shape[axis];
      rest /= shape[axis];
      if (!growing) continue;
      box.count[axis] = std::min(shape[axis] - box.start[axis], (flat.end - position) / elements);
      elements *= box.count[axis];
      growing = box.count[axis] == shape[axis];
    }
    visit(box, position - flat.begin);
    position += elements;
  }
}

Runs::Runs(const Shape& shape, const Box& box) {
  Index stride = 1;
  bool contiguous = true;
  for (Index axis = length_of(shape) - 1; axis >= 0; --axis) {
    first_ += box.start[axis] * stride;
    if (contiguous) {
      length_ *= box.count[axis];
      contiguous = box.count[axis] == shape[axis];
    } else if (box.count[axis] != 1) {
      outer_.push_back({box.count[axis], stride});
      count_ *= box.count[axis];
    }
    stride *= shape[axis];
  }
}

Index Runs::offset(Index run) const {
  Index offset = first_;
  for (const Dimension& dimension : outer_) {
    offset += run % dimension.count * dimension.stride;
    run /= dimension.count;
  }
  return offset;
}

}  // namespace gpuproc
