#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "kernels/common/geometry.hpp"

/// Parsers of option values. Each throws UsageError for text that is not its kind.
namespace gpuproc::values {

[[nodiscard]] Index integer(const std::string& text);
[[nodiscard]] Index count(const std::string& text);     ///< 1 or more.
[[nodiscard]] Index position(const std::string& text);  ///< 0 or more.
[[nodiscard]] double real(const std::string& text);
[[nodiscard]] double positive_real(const std::string& text);
[[nodiscard]] Index size(const std::string& text);     ///< 64M
[[nodiscard]] Extent extent(const std::string& text);  ///< ROWSxCOLUMNS

/// A:B, not empty and not negative. A defaults to 0, and B to kHuge for "the end".
[[nodiscard]] Range range(const std::string& text);

/// The numbers of A:B[:STEP], half-open as in Python; not empty, and at most `limit` of them.
[[nodiscard]] std::vector<double> sequence(const std::string& text, Index limit);

/// A parser that maps names, in any letter case, to values.
template <class T>
[[nodiscard]] auto one_of(std::vector<std::pair<std::string, T>> choices) {
  return [choices = std::move(choices)](const std::string& text) -> T {
    std::vector<std::string> names;
    for (const auto& [name, value] : choices) {
      if (lower_case(name) == lower_case(text)) return value;
      names.push_back(name);
    }
    throw UsageError("'{}' is not one of {}", text, join(names, ", "));
  };
}

}  // namespace gpuproc::values
