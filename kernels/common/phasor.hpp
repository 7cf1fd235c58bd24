#pragma once

#include <cmath>

#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// exp(2 pi i turns). A phase reaches millions of turns, so whole ones are dropped in double
/// precision.
template <class Real = float>
GPUPROC_HOST_DEVICE Complex<Real> phasor(double turns) {
  constexpr double kTurn = 6.283185307179586;
  const double angle = kTurn * (turns - ::rint(turns));
  return {static_cast<Real>(::cos(angle)), static_cast<Real>(::sin(angle))};
}

}  // namespace gpuproc
