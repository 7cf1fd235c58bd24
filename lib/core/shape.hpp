#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/index.hpp"

namespace gpuproc {

/// Row-major dimensions; empty for a scalar.
using Shape = std::vector<Index>;

/// The product of the dimensions, capped at kHuge.
[[nodiscard]] Index element_count(const Shape& shape);

/// Spells a shape as NumPy prints it: "(3, 4)".
[[nodiscard]] std::string to_string(const Shape& shape);

/// A rectangular part of an array. In memory it is always dense and row-major.
struct Box {
  Shape start;
  Shape count;
};

/// The shape or the box with its axes in the opposite order.
[[nodiscard]] inline Shape reversed(const Shape& shape) { return {shape.rbegin(), shape.rend()}; }
[[nodiscard]] inline Box reversed(const Box& box) {
  return {reversed(box.start), reversed(box.count)};
}

[[nodiscard]] Box whole_box(const Shape& shape);
[[nodiscard]] Box matrix_box(Range rows, Range columns);

/// Covers the row-major elements `flat` with the fewest boxes, in order. `visit` also gets the
/// number of elements before its box.
void for_each_box(const Shape& shape, Range flat,
                  const std::function<void(const Box&, Index)>& visit);

/// A box as stretches of equal length that are contiguous in the row-major array.
class Runs {
 public:
  Runs(const Shape& shape, const Box& box);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index length() const { return length_; }
  /// The index in the whole array of the first element of `run`.
  [[nodiscard]] Index offset(Index run) const;

 private:
  struct Dimension {
    Index count;
    Index stride;
  };
  std::vector<Dimension> outer_;  // Innermost first.
  Index first_ = 0;
  Index count_ = 1;
  Index length_ = 1;
};

}  // namespace gpuproc
