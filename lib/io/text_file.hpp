#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "core/index.hpp"

/// Text that people write: lists, configurations and headers.
namespace gpuproc {

/// All of a file, or of stdin for "-", without the byte-order mark that Windows editors put first.
/// Throws an Error of kind `fault` if it is unreadable, UTF-16, or longer than `most` bytes.
[[nodiscard]] std::string read_text_file(const std::string& path, Index most, Fault fault);

/// Splits `text` into lines without their ends, which may be LF, CR LF or CR.
[[nodiscard]] std::vector<std::string> lines_of(std::string_view text);

/// Removes white space from both ends.
[[nodiscard]] std::string trimmed(std::string_view text);

}  // namespace gpuproc
