#include "options/values.hpp"

#include <cmath>

namespace gpuproc::values {
namespace {

Index at_least(Index least, const std::string& text) {
  const Index value = integer(text);
  if (value < least) throw UsageError("must be {} or more, not {}", least, text);
  return value;
}

}  // namespace

Index integer(const std::string& text) {
  if (const std::optional<Index> value = parse_integer(text)) return *value;
  throw UsageError("'{}' is not a whole number, or is too large", text);
}

Index count(const std::string& text) { return at_least(1, text); }

Index position(const std::string& text) { return at_least(0, text); }

double real(const std::string& text) {
  if (const std::optional<double> value = parse_real(text)) return *value + 0.0;  // No -0.
  throw UsageError("'{}' is not a finite number", text);
}

double positive_real(const std::string& text) {
  const double value = real(text);
  if (value <= 0) throw UsageError("must be more than 0, not {}", text);
  return value;
}

double chance(const std::string& text) {
  const double value = positive_real(text);
  if (value >= 1) throw UsageError("must be less than 1, not {}", text);
  return value;
}

Index size(const std::string& text) {
  if (const std::optional<Index> bytes = parse_size(text)) return *bytes;
  throw UsageError("'{}' is not a size such as 512K, 64M or 1.5GiB", text);
}

Extent extent(const std::string& text) {
  const std::vector<std::string> sides = split(lower_case(text), 'x');
  if (sides.size() != 2) throw UsageError("'{}' is not ROWSxCOLUMNS, such as 6x4", text);
  return {count(sides[0]), count(sides[1])};
}

Range range(const std::string& text) {
  const std::vector<std::string> ends = split(text, ':');
  if (ends.size() != 2) throw UsageError("'{}' is not A:B", text);
  const Range parsed{ends[0].empty() ? 0 : position(ends[0]),
                     ends[1].empty() ? kHuge : position(ends[1])};
  if (parsed.empty()) throw UsageError("{} is empty: B must be more than A", text);
  return parsed;
}

Range closed_range(const std::string& text) {
  const Range parsed = range(text);
  if (parsed.end >= kHuge) throw UsageError("'{}' has no end", text);
  return parsed;
}

Sequence sequence(const std::string& text, Index limit) {
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() != 2 && parts.size() != 3) throw UsageError("'{}' is not A:B or A:B:STEP", text);
  const double first = real(parts[0]);
  const double step = parts.size() == 3 ? real(parts[2]) : 1;
  if (step == 0) throw UsageError("the step of {} is zero", text);
  // 0:0.3:0.1 has three numbers, however the division rounds.
  const double steps = std::ceil((real(parts[1]) - first) / step * (1 - 1e-12));
  if (steps < 1) throw UsageError("{} is empty", text);
  if (steps > static_cast<double>(limit)) {
    throw UsageError("{} has {} values; the limit is {}", text, steps, limit);
  }
  return {first, step, static_cast<Index>(steps)};
}

Index place_among(const std::vector<std::string>& names, const std::string& text) {
  for (Index i = 0; i < length_of(names); ++i) {
    if (lower_case(names[i]) == lower_case(text)) return i;
  }
  throw UsageError("'{}' is not one of {}", text, join(names, ", "));
}

}  // namespace gpuproc::values

namespace gpuproc {

std::vector<double> Sequence::numbers() const {
  std::vector<double> all(count);
  for (Index i = 0; i < count; ++i) all[i] = (*this)[i];
  return all;
}

Json spelling_of(Extent extent) { return fmt::format("{}x{}", extent.rows, extent.columns); }

Json spelling_of(Range range) {
  return fmt::format("{}:{}", range.begin, range.end == kHuge ? "" : std::to_string(range.end));
}

Json spelling_of(const Sequence& sequence) {
  const double step = sequence.count == 1 ? 1 : sequence.step;
  const auto ending_after = [&](double steps) {
    const std::string ends = fmt::format("{}:{}", sequence.first, sequence.first + steps * step);
    return step == 1 ? ends : fmt::format("{}:{}", ends, step);
  };
  // Where rounding would add a number, the end goes half a step back.
  const auto count = static_cast<double>(sequence.count);
  const std::string plain = ending_after(count);
  return values::sequence(plain, kHuge).count == sequence.count ? plain : ending_after(count - 0.5);
}

}  // namespace gpuproc
