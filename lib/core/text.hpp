#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/index.hpp"

namespace gpuproc {

[[nodiscard]] std::string join(const std::vector<std::string>& parts, std::string_view separator);
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string upper_case(std::string_view text);

/// Spells control characters as \xNN, so that a name cannot forge a log line or drive a terminal.
[[nodiscard]] std::string printable(std::string_view text);

/// One word of a shell command, quoted if it needs to be.
[[nodiscard]] std::string shell_word(std::string_view text);

/// Nothing unless all of `text` is one finite number.
[[nodiscard]] std::optional<double> parse_real(std::string_view text);
/// Parses a whole number, also in another spelling such as 1e6.
[[nodiscard]] std::optional<Index> parse_integer(std::string_view text);
/// "512K", "1.5GiB", "4096"; in powers of 1024.
[[nodiscard]] std::optional<Index> parse_size(std::string_view text);

/// Rounded up, so that the text can be passed to --max-memory: "1.5MiB".
[[nodiscard]] std::string format_size(Index bytes);

/// Sixteen hexadecimal digits, the same on every machine and in every release. Not cryptographic.
[[nodiscard]] std::string stable_hash(std::string_view text);

}  // namespace gpuproc
