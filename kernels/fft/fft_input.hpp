#pragma once

#include "core/complex.hpp"
#include "core/index.hpp"

namespace gpuproc {

/// The input of a transform on the CPU, which forms it as it loads it: `count` values and then
/// zeros.
struct FftInput {
  const Complex64* values;
  Index count;
  const Complex64* factors = nullptr;  ///< If set, each value is multiplied by its own.
  bool conjugate = false;              ///< The values are conjugated before that.
};

}  // namespace gpuproc
