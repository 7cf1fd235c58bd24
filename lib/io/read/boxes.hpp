#pragma once

#include <cstddef>
#include <functional>

#include "core/shape.hpp"

namespace gpuproc {

/// Has no elements if they do not meet.
[[nodiscard]] Box intersect(const Box& a, const Box& b);

/// Cuts `box` into boxes of at most `most` elements that follow each other in its row-major order.
/// `visit` also gets the number of elements before its box.
void for_each_slab(const Box& box, Index most, const std::function<void(const Box&, Index)>& visit);

/// `part` lies in both `from` and `to`, which are dense. Calls copy(offset in from, offset in to,
/// count) for each stretch of it that is contiguous in both.
void for_each_common_run(const Box& part, const Box& from, const Box& to,
                         const std::function<void(Index, Index, Index)>& copy);

/// Repeats the element of `size` bytes at `out` until there are `count`.
void repeat_element(std::byte* out, Index size, Index count);

}  // namespace gpuproc
