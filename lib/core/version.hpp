#pragma once

#include <string>

namespace gpuproc {

/// "MAJOR.MINOR.PATCH"
[[nodiscard]] std::string version();

}  // namespace gpuproc
