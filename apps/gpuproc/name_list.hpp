#pragma once

#include <string>
#include <vector>

namespace gpuproc {

/// The names in a file, or on stdin for "-": one a line, or ended by NUL as `find -print0` does.
[[nodiscard]] std::vector<std::string> read_name_list(const std::string& path);

}  // namespace gpuproc
