#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "io/container.hpp"

namespace gpuproc {

/// When an image was taken, to the second. Where only the day is known, it is that day's start.
struct Date {
  static constexpr Index kDay = 86'400;
  static constexpr const char* kUnits = "seconds since 1970-01-01 00:00:00";

  Index seconds = 0;  ///< The seconds since 1970, in UTC.

  [[nodiscard]] Index day() const { return (seconds - time_of_day()) / kDay; }
  [[nodiscard]] Index time_of_day() const { return (seconds % kDay + kDay) % kDay; }
  /// "2023-11-09T01:59:14", or "2023-11-09" at the start of a day.
  [[nodiscard]] std::string text() const;

  auto operator<=>(const Date&) const = default;
};

/// The first date in a name or a text, such as 20231109T015914, 2023-11-09 or SNAP's 09Nov2023.
[[nodiscard]] std::optional<Date> date_in(const std::string& text);

/// The values of a coordinate in CF's units of time; none if it has no such units or calendar.
/// Throws InputError if one of them is missing.
[[nodiscard]] std::vector<Date> dates_of(const Container& file, const std::string& coordinate);

}  // namespace gpuproc
