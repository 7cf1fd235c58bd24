#pragma once

#include "kernels/decompose/math.hpp"

/// Model-based decompositions. Their powers are never negative, and sum to the span.
namespace gpuproc::polsar {

struct Powers {
  float surface;
  float double_bounce;
  float volume;
  float helix;
};

/// Freeman and Durden 1998. Where the volume would take more than there is, it takes all.
GPUPROC_HOST_DEVICE Powers freeman(const Matrix<3>& c3) {
  const Scaled c = scaled(c3);
  const float cross = non_negative(c.m.diagonal(1));
  const float hh = c.m.diagonal(0) - 1.5F * cross;
  const float vv = c.m.diagonal(2) - 1.5F * cross;
  const Complex64 correlation = c.m.at(0, 2) - Complex64{cross / 2, 0};
  const float weaker =
      2 * non_negative(hh * vv - power(correlation)) / (hh + vv + 2 * fabsf(correlation.re));
  const float stronger = hh + vv - weaker;
  const float surface = correlation.re >= 0 ? stronger : weaker;
  const float double_bounce = correlation.re >= 0 ? weaker : stronger;
  const bool fits = smaller(hh, vv) > 0;
  return {(fits ? surface : 0) * c.unit, (fits ? double_bounce : 0) * c.unit,
          (fits ? 4 * cross : non_negative(c.m.span())) * c.unit, 0};
}

/// Yamaguchi, Moriyama, Ishido and Yamada 2005, without rotation.
GPUPROC_HOST_DEVICE Powers yamaguchi(const Matrix<3>& t3) {
  constexpr float kTwoDecibels = 1.58489319246F;
  const Scaled t = scaled(t3);
  const float span = non_negative(t.m.span());
  const float t11 = t.m.diagonal(0);
  const float t33 = non_negative(t.m.diagonal(2));

  // The ratio of VV to HH chooses among upright, random and level dipoles for the volume.
  const float vv = t11 + t.m.diagonal(1) - 2 * t.m.at(0, 1).re;
  const float hh = t11 + t.m.diagonal(1) + 2 * t.m.at(0, 1).re;
  const float lean =
      (vv > hh * kTwoDecibels ? 1.0F : 0.0F) - (vv * kTwoDecibels <= hh ? 1.0F : 0.0F);

  const float twist = smaller(2 * fabsf(t.m.at(1, 2).im), span);
  const float helix = twist > 2 * t33 ? 0 : twist;  // It would make the volume negative.
  const float volume = smaller((lean == 0 ? 2 : 1.875F) * (2 * t33 - helix), span - helix);
  const float rest = span - helix - volume;

  const float odd = t11 - volume / 2;
  const float shared = power(t.m.at(0, 1) + t.m.at(0, 2) + Complex64{lean * volume / 6, 0});
  const float dominant = 2 * t11 + helix > span ? odd : odd - rest;
  const float surface = smaller(larger(odd + shared / dominant, 0), rest);  // 0 for 0 / 0.
  return {surface * t.unit, (rest - surface) * t.unit, volume * t.unit, helix * t.unit};
}

}  // namespace gpuproc::polsar
