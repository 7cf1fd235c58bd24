#pragma once

#include <numbers>

#include "kernels/decompose/math.hpp"
#include "kernels/series/images.hpp"

namespace gpuproc::polsar {

/// The phase of `z`, from -pi to pi, and 0 for zero.
GPUPROC_HOST_DEVICE float phase_of(Complex64 z) {
  const float across = fabsf(z.re);
  const float up = fabsf(z.im);
  const float acute = angle_in_degrees(up, across + up == 0 ? 1 : across);
  const float angle = (z.re < 0 ? 180 - acute : acute) * (std::numbers::pi_v<float> / 180);
  return z.im < 0 ? -angle : angle;
}

/// Copies complex samples. Those that are zero become NaN, so that a pair of dates leaves out a
/// pixel that either lacks.
struct SampleKernel : PixelRuns {
  const float* stored;
  float* samples;

  GPUPROC_HOST_DEVICE void operator()(Index /*row*/, Index cell, const auto& team) const {
    team.each(run(cell), [&](Index i) {
      const Complex64 z{stored[2 * i], stored[2 * i + 1]};
      const bool is_present = is_valid(power(z));
      samples[2 * i] = is_present ? z.re : kNaN;
      samples[2 * i + 1] = is_present ? z.im : kNaN;
    });
  }
};

struct CoherenceKernel : PixelRuns {
  Images<const float> matrices;  ///< The elements of the mean C2 of two dates.
  float* coherence;
  float* phase;

  GPUPROC_HOST_DEVICE void operator()(Index /*row*/, Index cell, const auto& team) const {
    team.each(run(cell), [&](Index i) {
      const Matrix<2> m{{matrices[0][i], matrices[1][i], matrices[2][i], matrices[3][i]}};
      const Complex64 z = m.at(0, 1) * (1 / (sqrtf(m.diagonal(0)) * sqrtf(m.diagonal(1))));
      const float size = sqrtf(power(z));
      coherence[i] = size > 1 ? 1 : size;
      phase[i] = phase_of(z) + 0 * size;
    });
  }
};

}  // namespace gpuproc::polsar
