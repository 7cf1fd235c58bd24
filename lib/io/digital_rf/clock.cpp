#include "io/digital_rf/clock.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <optional>
#include <sstream>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc::digital_rf {
namespace {

using Wide = __int128_t;
constexpr Index kNanoseconds = 1'000'000'000;
constexpr const char* kDigits = "0123456789";

Index first_sample_at(const Clock& clock, Index ticks, Index ticks_a_second) {
  const Wide divisor = Wide{clock.denominator} * ticks_a_second;
  const Wide sample = (Wide{ticks} * clock.numerator + divisor - 1) / divisor;
  return static_cast<Index>(std::min<Wide>(sample, kLastSample));
}

/// Gives the fraction of a second nine digits, so that it counts nanoseconds.
std::string with_nine_decimals(const std::string& text) {
  const std::size_t point = text.find('.');
  const std::size_t end = std::min(text.find_first_not_of(kDigits, point + 1), text.size());
  if (point == std::string::npos || end == point + 1) return text;
  std::string head = text.substr(0, end);
  head.resize(point + 10, '0');
  return head + text.substr(end);
}

std::optional<Index> from_unix_seconds(const std::string& text) {
  std::vector<std::string> parts = split(text, '.');
  if (parts.size() == 1) parts.emplace_back(9, '0');
  const std::string digits = parts[0] + parts[1];
  if (parts.size() > 2 || parts[0].empty() || parts[1].empty()) return std::nullopt;
  Index nanoseconds = -1;
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, nanoseconds).ptr != end) return std::nullopt;
  return nanoseconds;
}

std::optional<Index> from_iso_8601(std::string text) {
  if (text < "1969" || text >= "2256") return std::nullopt;  // The nanoseconds would overflow.
  // strftime writes an offset as +0200.
  if (text.size() > 16 && text.find_last_not_of(kDigits) == text.size() - 5 &&
      text.find_first_of("+-", 10) == text.size() - 5) {
    text.insert(text.size() - 2, ":");
  }
  // date would take a point without a digit on each side, and an offset of 60 to 99 minutes.
  const std::size_t point = text.find('.');
  const auto is_digit = [&text](std::size_t at) { return text[at] >= '0' && text[at] <= '9'; };
  if (point != std::string::npos && !(is_digit(point - 1) && is_digit(point + 1)))
    return std::nullopt;
  if (text[text.size() - 3] == ':' && text[text.size() - 2] > '5') return std::nullopt;
  std::ranges::replace(text, ' ', 'T');
  constexpr std::array kByColons{"%F", "%FT%R", "%FT%T"};
  const std::size_t zone = text.find_first_of("Z+-", 8);
  std::string format =
      kByColons.at(std::min<Index>(std::ranges::count(text.substr(0, zone), ':'), 2));
  if (zone != std::string::npos) format += text[zone] == 'Z' ? "Z" : "%Ez";
  std::istringstream stream(text);
  date::sys_time<std::chrono::nanoseconds> time;
  std::chrono::minutes offset{};
  std::string* const no_abbreviation = nullptr;
  date::from_stream(stream, format.c_str(), time, no_abbreviation, &offset);
  if (stream.fail() || stream.peek() != EOF || std::chrono::abs(offset) >= date::days(1))
    return std::nullopt;
  return time.time_since_epoch().count();
}

}  // namespace

double Clock::rate() const {
  return static_cast<double>(numerator) / static_cast<double>(denominator);
}

bool Clock::same_rate(const Clock& other) const {
  return Wide{numerator} * other.denominator == Wide{other.numerator} * denominator;
}

Index Clock::millisecond_of(Index sample) const {
  const Wide scaled = Wide{sample} * denominator;
  return static_cast<Index>(scaled / numerator * 1000 + scaled % numerator * 1000 / numerator);
}

Index Clock::first_sample_from_millisecond(Index millisecond) const {
  return first_sample_at(*this, millisecond, 1000);
}

Index Clock::first_sample_from(Index nanosecond) const {
  return first_sample_at(*this, nanosecond, kNanoseconds);
}

Index Clock::sample_nearest(Index nanosecond) const {
  const Wide divisor = Wide{denominator} * kNanoseconds;
  const Wide sample = (Wide{nanosecond} * numerator + divisor / 2) / divisor;
  return static_cast<Index>(std::min<Wide>(sample, kLastSample));
}

std::string Clock::utc(Index sample) const {
  const Wide scaled = Wide{sample} * denominator;
  const date::sys_seconds time{std::chrono::seconds(static_cast<Index>(scaled / numerator))};
  const auto nanoseconds = static_cast<Index>(scaled % numerator * kNanoseconds / numerator);
  // date::format goes through a stream, which is slow for the rows of a table.
  const date::sys_days midnight = std::chrono::floor<date::days>(time);
  const date::year_month_day day(midnight);
  const date::hh_mm_ss clock(time - midnight);
  std::string text = fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:09}",
                                 static_cast<int>(day.year()), static_cast<unsigned>(day.month()),
                                 static_cast<unsigned>(day.day()), clock.hours().count(),
                                 clock.minutes().count(), clock.seconds().count(), nanoseconds);
  if (nanoseconds % 1000 == 0) text.resize(text.size() - 3);
  return text;
}

Index parse_utc(const std::string& text) {
  constexpr Index kLastSecond = 9'000'000'000;
  const std::string plain = with_nine_decimals(upper_case(text));
  const std::optional<Index> time =
      plain.find('-') == 4 ? from_iso_8601(plain) : from_unix_seconds(plain);
  if (time && *time >= 0 && *time / kNanoseconds <= kLastSecond) return *time;
  throw UsageError("'{}' is not a UTC time from 1970 to 2255, such as 2019-08-29T19:08:20.5", text);
}

}  // namespace gpuproc::digital_rf
