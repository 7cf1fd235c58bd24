#pragma once

#include "core/encoding.hpp"

namespace gpuproc {

/// Whether the array commands work on such values in single precision. Integers become float64.
[[nodiscard]] inline bool is_single_precision(const Encoding& encoding) {
  return encoding.scalar == Scalar::float16 || encoding.scalar == Scalar::float32;
}

}  // namespace gpuproc
