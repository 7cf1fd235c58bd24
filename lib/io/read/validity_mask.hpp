#pragma once

#include <functional>

#include "core/source.hpp"

namespace gpuproc {

/// An image that says which pixels of other images are valid.
struct ValidityMask {
  SourcePtr source;
  /// The bits that must all be set in a valid pixel. If this is 0, every value but 0 is valid.
  unsigned bits = 0;
  float also_invalid = 0;

  /// Visits each stretch of invalid pixels in `box`, as positions in its row-major order.
  void for_each_invalid(const Box& box, const std::function<void(Range)>& visit) const;
};

/// Makes the `pixels` of a floating array NaN.
void blank(Range pixels, Index pixel_bytes, std::byte* array);

/// `image`, which has the mask's shape, with NaN in its invalid pixels.
[[nodiscard]] SourcePtr masked(const SourcePtr& image, ValidityMask mask);

}  // namespace gpuproc
