#pragma once

#include "kernels/decompose/math.hpp"

namespace gpuproc::polsar {

struct Deoriented {
  Matrix<3> matrix;
  float degrees;  ///< The angle, within ±45; NaN for a matrix that is zero or not finite.
};

/// Turns T3 about the line of sight so that T33 is least (Lee and Ainsworth 2011). Four times the
/// angle is the direction of (T22 - T33, 2 Re T23), and T3 turns by twice the angle.
GPUPROC_HOST_DEVICE Deoriented deorient(const Matrix<3>& t3) {
  const float gap = (t3.diagonal(1) - t3.diagonal(2)) / 2;
  const float size = larger(larger(fabsf(gap), fabsf(t3.at(1, 2).re)), 0x1p-126F);
  const float over_size = 1 / size;
  const float x = gap * over_size;
  const float y = t3.at(1, 2).re * over_size;
  const float radius = sqrtf(x * x + y * y);
  // Half of that direction, from whichever form has no cancellation.
  const float longer = larger(radius + fabsf(x), 1e-15F);
  const float scale = 1 / sqrtf(longer * longer + y * y);
  const float cosine = (x < 0 ? fabsf(y) : longer) * scale;
  const float rise = (x < 0 ? longer : fabsf(y)) * scale;
  const float sign = y < 0 ? -1.0F : 1.0F;
  const float sine = sign * rise;

  const float mean = (t3.diagonal(1) + t3.diagonal(2)) / 2;
  const float unknown = is_valid(t3.checked_span()) ? 0 : kNaN;
  Deoriented turned{t3, sign * angle_in_degrees(rise, cosine) / 2 + unknown};
  turned.matrix.set(1, 1, {mean + radius * size, 0});
  turned.matrix.set(2, 2, {non_negative(mean - radius * size), 0});
  turned.matrix.set(0, 1, t3.at(0, 1) * cosine + t3.at(0, 2) * sine);
  turned.matrix.set(0, 2, t3.at(0, 2) * cosine - t3.at(0, 1) * sine);
  turned.matrix.set(1, 2, {0 * mean, t3.at(1, 2).im});
  return turned;
}

}  // namespace gpuproc::polsar
