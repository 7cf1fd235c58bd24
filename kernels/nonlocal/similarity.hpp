#pragma once

#include "kernels/covariance/determinant.hpp"
#include "kernels/decompose/math.hpp"
#include "kernels/nonlocal/kernel.hpp"

namespace gpuproc::polsar {

template <class Elements>
constexpr int kOrderOf = requires(Elements m) {
  m.at(0, 0);
}
? (Elements::kElements == 4 ? 2 : 3) : Elements::kElements;

/// A matrix, ready to be compared.
template <class Elements>
struct Pixel {
  Elements m;  ///< Zero if it is invalid.
  /// The matrix times the square of this has a determinant of 1. It is 0 if the pixel is invalid,
  /// singular or a point target, and so is not compared.
  float gauge;
};

/// The mean span of the valid pixels around one; NaN if there are none.
template <class Elements>
GPUPROC_HOST_DEVICE float surrounding_span(const NonLocalKernel& kernel, Index row, Index column) {
  const Range rows =
      intersect({row - kSurroundings, row + kSurroundings + 1}, {0, kernel.image.rows});
  float sum = 0;
  float count = 0;
  for (Index r = rows.begin; r < rows.end; ++r) {
    const int step = r == row - kSurroundings || r == row + kSurroundings ? 1 : 2 * kSurroundings;
    for (Index c = column - kSurroundings; c <= column + kSurroundings; c += step) {
      if (c < 0 || c >= kernel.image.columns) continue;
      float span = 0;
      GPUPROC_UNROLLED
      for (int i = 0; i < kOrderOf<Elements>; ++i)
        span += kernel.cells.at(diagonal_element(kernel.kind, i), r)[c];
      sum += span > 0 ? span : 0;
      count += span > 0 ? 1 : 0;
    }
  }
  return sum / count;
}

/// The cell at a place in the padded copy.
template <class Elements>
GPUPROC_HOST_DEVICE Pixel<Elements> padded_pixel(const NonLocalKernel& kernel, Index y, Index x) {
  const Index row = kernel.rows.begin - kernel.margin() + y;
  const Index column = x - kernel.margin();
  if (row < 0 || row >= kernel.image.rows || row >= kernel.rows.end + kernel.margin() ||
      column < 0 || column >= kernel.image.columns) {
    return {};
  }
  Elements m;
  GPUPROC_UNROLLED
  for (int e = 0; e < Elements::kElements; ++e) m.element[e] = kernel.cells.at(e, row)[column];
  if (!is_valid(m.span())) return {};
  if (kernel.contrast > 0 &&
      m.span() > kernel.contrast * surrounding_span<Elements>(kernel, row, column))
    return {m, 0};
  // A power of two near one over the span's root, so that the scene's scale changes no digit.
  const float inverse = float_of((127 - (((bits_of(m.span()) >> 23) - 127) >> 1)) << 23);
  const float volume = determinant(times(times(m, inverse), inverse));
  return {m, volume > 1e-30F ? inverse * powf(volume, -0.5F / kOrderOf<Elements>) : 0};
}

/// det((A + B) / 2) / sqrt(det A det B), for pixels that can be compared. `unit_a` is A times
/// `square`, the square of its gauge, and `ratio` is B's gauge over A's.
template <class Elements>
GPUPROC_HOST_DEVICE float likelihood_root(Elements unit_a, float square, const Elements& b,
                                          float ratio) {
  GPUPROC_UNROLLED
  for (int e = 0; e < Elements::kElements; ++e) unit_a.element[e] += b.element[e] * square;
  float root = determinant(unit_a);
  GPUPROC_UNROLLED
  for (int i = 0; i < kOrderOf<Elements>; ++i) root *= ratio / 2;
  return root;
}

/// One term of a patch's distance.
GPUPROC_HOST_DEVICE float dissimilarity(float root) {
#ifdef __CUDA_ARCH__
  const float term = 2 * __logf(root);
#else
  const float term = 2 * logarithm(root);
#endif
  // The root is at least 1, unless one matrix is so much the stronger that all digits are lost.
  return root > 0.5F ? term : 1e30F;
}

/// The weight of a neighbour whose patch has `count` comparable pixels, whose dissimilarities add
/// up to `sum`. `scale` is the number of pixels in a whole patch, divided by the limit.
GPUPROC_HOST_DEVICE float weight_of(float sum, float count, float scale) {
#ifdef __CUDA_ARCH__
  const float distance = __fdividef(sum * scale, count);
  const float weight = __expf(-distance);
#else
  const float distance = sum * scale / count;
  const float x = 0.5F - smaller(distance, 1);  // Taylor's series about the middle of the range.
  const float high = 1.0F / 24 + x * (1.0F / 120 + x * (1.0F / 720 + x * (1.0F / 5040)));
  const float weight = 0.60653066F * (1 + x * (1 + x * (0.5F + x * (1.0F / 6 + x * high))));
#endif
  return distance < 1 ? weight : 0;
}

/// One element of the result. The centre weighs as much as its best neighbour.
GPUPROC_HOST_DEVICE float weighted_mean(float centre, float total, float weights, float best) {
  return best > 0 ? (total + best * centre) / (weights + best) : centre;
}

}  // namespace gpuproc::polsar
