#pragma once

#include <filesystem>
#include <string>

namespace gpuproc {

/// The rest of the first line that starts with `key`, after any blanks and colons. Empty if there
/// is no such line or no such file.
[[nodiscard]] std::string value_after(const std::filesystem::path& file, std::string_view key);

}  // namespace gpuproc
