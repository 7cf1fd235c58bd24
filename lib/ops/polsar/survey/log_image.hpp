#pragma once

#include <vector>

#include "core/shape.hpp"

namespace gpuproc::polsar {

/// A tile's logarithms of intensities or of their ratios; NaN where they are invalid.
struct LogImage {
  Extent size;
  std::vector<float> values;
  /// The square root of each pixel's looks over the typical ones; empty if they do not vary.
  std::vector<float> weights;
};

/// `below` may be null.
[[nodiscard]] LogImage log_ratio(Extent size, const float* above, const float* below);

}  // namespace gpuproc::polsar
