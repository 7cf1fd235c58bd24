#include "core/text.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>

namespace gpuproc {
namespace {

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const unsigned char letter : text) lower += static_cast<char>(std::tolower(letter));
  return lower;
}

std::string upper_case(std::string_view text) {
  std::string upper;
  for (const unsigned char letter : text) upper += static_cast<char>(std::toupper(letter));
  return upper;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (const unsigned char letter : text) {
    if (std::iscntrl(letter) != 0) {
      safe += fmt::format("\\x{:02x}", letter);
    } else {
      safe += static_cast<char>(letter);
    }
  }
  return safe;
}

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+./:,=@").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) return std::string(text);
  return "'" + join(split(text, '\''), "'\\''") + "'";
}

std::optional<double> parse_real(std::string_view text) {
  const std::optional<double> value = parse_number<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<Index> parse_integer(std::string_view text) {
  if (const std::optional<Index> exact = parse_number<Index>(text)) {
    return *exact >= -kHuge && *exact <= kHuge ? exact : std::nullopt;
  }
  const std::optional<double> real = parse_real(text);
  if (!real || *real != std::floor(*real) || std::abs(*real) > 0x1p53) return std::nullopt;
  return static_cast<Index>(*real);
}

std::optional<Index> parse_size(std::string_view text) {
  std::string size = lower_case(text);
  const std::size_t suffix =
      size.ends_with("ib") ? 2 : static_cast<std::size_t>(size.ends_with('b'));
  size.resize(size.size() - suffix);
  const std::size_t unit =
      size.empty() ? std::string::npos : std::string_view("kmgtp").find(size.back());
  if (unit != std::string::npos) size.pop_back();
  while (size.ends_with(' ')) size.pop_back();
  const std::optional<double> number = parse_real(size);
  if (!number || *number < 0) return std::nullopt;
  const int exponent = unit == std::string::npos ? 0 : 10 * static_cast<int>(unit + 1);
  return static_cast<Index>(std::min(std::ldexp(*number, exponent), 0x1p58));
}

std::string format_size(Index bytes) {
  if (bytes < kKiB) return fmt::format("{}B", bytes);
  auto value = static_cast<double>(bytes);
  std::string_view units = "BKMGTPE";
  while (value >= 1024) {
    value /= 1024;
    units.remove_prefix(1);
  }
  return fmt::format("{:g}{}iB", std::ceil(value * 10) / 10, units.front());
}

std::string stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325U;  // FNV-1a
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100000001b3U;
  return fmt::format("{:016x}", hash);
}

}  // namespace gpuproc
