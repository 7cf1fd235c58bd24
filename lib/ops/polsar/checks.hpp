#pragma once

#include "ops/check.hpp"

namespace gpuproc::polsar {

[[nodiscard]] Checks covariance_checks();
[[nodiscard]] Checks decompose_checks();

}  // namespace gpuproc::polsar
