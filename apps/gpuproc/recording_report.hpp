#pragma once

#include "apps/gpuproc/json.hpp"
#include "io/inputs.hpp"

namespace gpuproc {

/// For `info`: each channel of a Digital RF recording, with its rate, bounds and gaps.
/// Empty for any other input.
[[nodiscard]] Json::Object describe_recording(Inputs& inputs);

}  // namespace gpuproc
