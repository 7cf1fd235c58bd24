#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/covariance/matrix.hpp"

/// Free of branches and of library calls, so that a loop over pixels vectorises.
namespace gpuproc::polsar {

GPUPROC_HOST_DEVICE std::int32_t bits_of(float value) {
  std::int32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

GPUPROC_HOST_DEVICE float float_of(std::int32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

GPUPROC_HOST_DEVICE float smaller(float a, float b) { return a < b ? a : b; }
GPUPROC_HOST_DEVICE float larger(float a, float b) { return a > b ? a : b; }

/// The natural logarithm of a positive normal number; finite for zero.
GPUPROC_HOST_DEVICE float logarithm(float x) {
  // x = 2^exponent * m with m in [1/sqrt(2), sqrt(2)), and log(m) = 2 atanh(s).
  const std::int32_t exponent = ((bits_of(x) & 0x7fffffff) - 0x3f3504f3) >> 23;
  const float m = float_of((bits_of(x) & 0x7fffffff) - exponent * 0x800000);
  const float s = (m - 1) / (m + 1);
  const float z = s * s;
  const float series = 2 + z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> + s * series;
}

/// 10 log10(power), with the library's answers at zero, below it and beyond the largest number.
GPUPROC_HOST_DEVICE float decibels(float power) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const bool subnormal = power < 0x1p-126F;
  const float nats = logarithm(subnormal ? power * 0x1p32F : power) -
                     (subnormal ? 32 * std::numbers::ln2_v<float> : 0);
  const float of_positive = power < kInfinity ? nats * (10 * std::numbers::log10e_v<float>) : power;
  const float of_others = power == 0 ? -kInfinity : kNaN;
  return power > 0 ? of_positive : of_others;
}

/// atan2(y, x) in degrees, for x, y >= 0 and not both zero. Abramowitz and Stegun, 4.4.49.
GPUPROC_HOST_DEVICE float angle_in_degrees(float y, float x) {
  const float t = smaller(x, y) / larger(x, y);
  const float z = t * t;
  const float high =
      -0.0752896400F + z * (0.0429096138F + z * (-0.0161657367F + z * 0.0028662257F));
  const float low = 0.1999355085F + z * (-0.1420889944F + z * (0.1065626393F + z * high));
  const float angle =
      t * (1 + z * (-0.3333314528F + z * low)) * (180 * std::numbers::inv_pi_v<float>);
  return y > x ? 90 - angle : angle;
}

/// A matrix whose span is near 1, so that products of its elements neither overflow nor vanish.
struct Scaled {
  Matrix<3> m;
  float unit;  ///< A power of two, so scaling is exact; NaN if any element is not finite.
};

GPUPROC_HOST_DEVICE Scaled scaled(const Matrix<3>& m) {
  const float span = m.checked_span();
  const std::int32_t exponent = bits_of(smaller(larger(span, 0x1p-126F), 0x1p126F)) & 0x7f800000;
  const float inverse = float_of(0x7f000000 - exponent);
  Scaled result;
  GPUPROC_UNROLLED
  for (int e = 0; e < 9; ++e) result.m.element[e] = m.element[e] * inverse;
  result.unit = float_of(exponent) + 0 * span;
  return result;
}

}  // namespace gpuproc::polsar
