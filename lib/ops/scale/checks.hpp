#pragma once

#include "ops/check.hpp"

namespace gpuproc {

[[nodiscard]] Checks scale_checks();

}  // namespace gpuproc
