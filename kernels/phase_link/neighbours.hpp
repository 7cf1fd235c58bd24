#pragma once

#include "kernels/decompose/math.hpp"
#include "kernels/phase_link/kernel.hpp"

namespace gpuproc::polsar {

/// A pixel's value in one of a ministack's dates; zero if it is missing.
GPUPROC_HOST_DEVICE Complex64 sample_of(const Ministack& stack, int date, Index pixel) {
  const Complex64 z = reinterpret_cast<const Complex64*>(stack.samples[date])[pixel];
  return is_valid(power(z)) ? z : Complex64{0, 0};
}

/// The pixel's sample in one of the images that make its matrix; zero beyond the last image.
GPUPROC_HOST_DEVICE Complex64 image_of(const Ministack& stack, int image, Index pixel) {
  if (image >= stack.images()) return {0, 0};
  if (image >= stack.compressed) return sample_of(stack, image - stack.compressed, pixel);
  const History& history = stack.history[pixel];
  // With only one earlier date, the two compressed images would be the same, so one is zero.
  if (history.compressed_dates <= static_cast<float>(image)) return {0, 0};
  return image == 0 ? history.whole * (1 / history.compressed_dates) : history.recent * 0.5F;
}

/// Fills `images`, and adds the dates to the pixel's history.
template <int kSize>
GPUPROC_HOST_DEVICE Likeness gather_pixel(const Ministack& stack, Index pixel,
                                          Complex64 (&images)[kSize]) {
  float powers = 0;
  float amplitudes = 0;
  int dates = 0;
  GPUPROC_UNROLLED
  for (int i = 0; i < kSize; ++i) {
    images[i] = image_of(stack, i, pixel);
    const float own = i < stack.compressed ? 0 : power(images[i]);
    powers += own;
    amplitudes += sqrtf(own);
    dates += own > 0 ? 1 : 0;
  }
  History& history = stack.history[pixel];
  history.dates += static_cast<float>(dates);
  history.amplitudes += amplitudes;
  history.powers += powers;
  return {dates > 0 ? powers / static_cast<float>(dates) : 0, dates, history.datum, 1};
}

/// How the pixels of a window compare with the one at its centre.
struct Census {
  int alike = 0;
  int darker = 0;
  int brighter = 0;
};

/// The window of one cell, cut to the image, and the likelihood ratio test of its pixels' powers.
class Neighbourhood {
 public:
  GPUPROC_HOST_DEVICE Neighbourhood(const LinkKernel& kernel, Index cell_row, Index cell_column) {
    const Index row = cell_row * kernel.strides.rows + kernel.strides.rows / 2;
    const Index column = cell_column * kernel.strides.columns + kernel.strides.columns / 2;
    const Ministack& stack = kernel.stack;
    const Range rows =
        intersect({row - kernel.reach.rows, row + kernel.reach.rows + 1}, stack.rows);
    const Range columns = intersect(
        {column - kernel.reach.columns, column + kernel.reach.columns + 1}, {0, stack.columns});
    centre = stack.pixel_at(row, column);
    corner = stack.pixel_at(rows.begin, columns.begin);
    own = stack.likeness[centre];
    height =
        own.dates > 0 ? static_cast<int>(rows.size()) : 0;  // Much of a geocoded scene is fill.
    width = static_cast<int>(columns.size());
    least_ = own.power / kernel.unlike[own.dates];
    most_ = own.power * kernel.unlike[own.dates];
  }

  /// A pixel is not its own neighbour. Compressed images can be averaged only if their phases are
  /// against one date.
  GPUPROC_HOST_DEVICE bool admits(Index pixel, const Likeness& other, Census& census) const {
    const bool counts = pixel != centre && other.dates > 0;
    const bool is_darker = counts && other.power <= least_;
    const bool is_brighter = counts && other.power >= most_;
    const bool is_alike =
        counts && !is_darker && !is_brighter && (own.datum == 0 || other.datum == own.datum);
    census.darker += is_darker ? 1 : 0;
    census.brighter += is_brighter ? 1 : 0;
    census.alike += is_alike ? 1 : 0;
    return is_alike;
  }

  Index centre;
  Index corner;
  int height;
  int width;
  Likeness own;

 private:
  float least_;
  float most_;
};

}  // namespace gpuproc::polsar
