#pragma once

#include "core/complex.hpp"
#include "core/index.hpp"

namespace gpuproc {

/// The range resolution of a code in samples: the width of its autocorrelation at half its height.
/// That is the baud of a phase code, and the whole length of a plain pulse.
[[nodiscard]] double resolution_of(const Complex64* code, Index length);

}  // namespace gpuproc
