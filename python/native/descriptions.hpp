#pragma once

#include "core/json.hpp"

namespace gpuproc::python {

/// Each command that runs as a job, with its options. gpuproc/descriptions.py reads this.
[[nodiscard]] Json describe_commands();

}  // namespace gpuproc::python
