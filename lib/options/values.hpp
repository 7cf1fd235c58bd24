#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace gpuproc {

/// Evenly spaced numbers.
struct Sequence {
  double first = 0;
  double step = 1;
  Index count = 1;

  [[nodiscard]] double operator[](Index i) const { return first + static_cast<double>(i) * step; }
  [[nodiscard]] std::vector<double> numbers() const;
};

/// The one way in which a value is recorded, however it was typed. It parses back to that value.
[[nodiscard]] inline Json spelling_of(const Json& plain) { return plain; }
[[nodiscard]] Json spelling_of(Extent extent);
[[nodiscard]] Json spelling_of(Range range);
[[nodiscard]] Json spelling_of(const Sequence& sequence);

}  // namespace gpuproc

/// Parsers of option values. Each throws UsageError for text that is not its kind.
namespace gpuproc::values {

[[nodiscard]] Index integer(const std::string& text);
[[nodiscard]] Index count(const std::string& text);     ///< 1 or more.
[[nodiscard]] Index position(const std::string& text);  ///< 0 or more.
[[nodiscard]] double real(const std::string& text);
[[nodiscard]] double positive_real(const std::string& text);
[[nodiscard]] double chance(const std::string& text);  ///< More than 0 and less than 1.
[[nodiscard]] Index size(const std::string& text);     ///< 64M
[[nodiscard]] Extent extent(const std::string& text);  ///< ROWSxCOLUMNS

/// A:B, not empty and not negative. A defaults to 0, and B to kHuge for "the end".
[[nodiscard]] Range range(const std::string& text);

/// As range(), but B must be given.
[[nodiscard]] Range closed_range(const std::string& text);

/// The numbers of A:B[:STEP], half-open as in Python; not empty, and at most `limit` of them.
[[nodiscard]] Sequence sequence(const std::string& text, Index limit);

/// A parser of counts from 1 to `most`.
[[nodiscard]] inline auto count_up_to(Index most) {
  return [most](const std::string& text) {
    const Index value = count(text);
    if (value > most) throw UsageError("the limit is {}", most);
    return value;
  };
}

/// The place of `text` among `names`, in any letter case.
[[nodiscard]] Index place_among(const std::vector<std::string>& names, const std::string& text);

}  // namespace gpuproc::values
