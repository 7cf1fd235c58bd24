#pragma once

#include "kernels/decompose/math.hpp"

/// A 2 x 2 matrix describes a partly polarised wave, and all its products follow from that.
namespace gpuproc::polsar {

/// Stokes parameters over the span. All are NaN for a matrix that is zero or not finite.
struct Wave {
  float span;
  float linear;    ///< (C11 - C22) / span
  float diagonal;  ///< 2 Re C12 / span
  float circular;  ///< 2 Im C12 / span
  float degree;    ///< The degree of polarisation: the length of the vector of the three above.

  /// The larger eigenvalue's share of the span.
  [[nodiscard]] GPUPROC_HOST_DEVICE float dominance() const { return (1 + degree) / 2; }
};

/// NaN stays NaN.
GPUPROC_HOST_DEVICE float at_most_one(float value) { return value > 1 ? 1 : value; }

GPUPROC_HOST_DEVICE Wave wave_of(const Matrix<2>& c2) {
  const float checked = c2.checked_span();
  const float span = is_valid(checked) ? checked : kNaN;
  const float inverse = 1 / span;
  const float linear = (c2.diagonal(0) - c2.diagonal(1)) * inverse;
  const Complex64 shared = c2.at(0, 1) * inverse * 2.0F;
  return {span, linear, shared.re, shared.im, at_most_one(sqrtf(linear * linear + power(shared)))};
}

/// The wave's entropy, in bits.
GPUPROC_HOST_DEVICE float entropy_of(const Wave& wave) {
  const float major = wave.dominance();
  const float minor = (1 - wave.degree) / 2;
  const float nats = 0 - major * logarithm(major) - minor * logarithm(minor);
  return at_most_one(nats * std::numbers::log2e_v<float>);
}

/// The two eigenvectors are orthogonal, so their alphas add up to 90 degrees.
GPUPROC_HOST_DEVICE float mean_alpha_of(const Wave& wave) {
  const float shared = sqrtf(wave.diagonal * wave.diagonal + wave.circular * wave.circular);
  const float half = angle_in_degrees(shared, larger(fabsf(wave.linear), 1e-30F)) / 2;
  const float of_major = wave.linear < 0 ? 90 - half : half;
  return 45 + wave.degree * (of_major - 45);
}

/// The cross-polar intensity's share of the span; NaN for an invalid pixel.
GPUPROC_HOST_DEVICE float cross_share(const Intensities<2>& pair) {
  // Noise subtraction can leave an intensity below zero.
  const float cross = non_negative(pair.element[1]);
  return cross / (is_valid(pair.span()) ? non_negative(pair.element[0]) + cross : kNaN);
}

}  // namespace gpuproc::polsar
