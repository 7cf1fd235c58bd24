#pragma once

#include "ops/check.hpp"

namespace gpuproc {

[[nodiscard]] Checks matmul_checks();

}  // namespace gpuproc
