#include "io/map/dates.hpp"

#include <date/date.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>
#include <map>
#include <sstream>
#include <string_view>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

/// In a picture, 9 stands for a digit and A for a letter.
struct Spelling {
  std::string_view picture;
  const char* format;
};

constexpr Spelling kSpellings[] = {{"99999999T999999", "%Y%m%dT%H%M%S"},
                                   {"99999999t999999", "%Y%m%dt%H%M%S"},
                                   {"99999999999999", "%Y%m%d%H%M%S"},
                                   {"99999999", "%Y%m%d"},
                                   {"9999-99-99T99:99:99", "%FT%T"},
                                   {"9999-99-99 99:99:99", "%F %T"},
                                   {"9999-99-99", "%F"},
                                   {"9999_99_99", "%Y_%m_%d"},
                                   {"9999.99.99", "%Y.%m.%d"},
                                   {"99-AAA-9999 99:99:99", "%d-%b-%Y %T"},
                                   {"99AAA9999", "%d%b%Y"}};

bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }

bool starts_like(std::string_view text, std::string_view picture) {
  const auto fits = [](char wanted, unsigned char c) {
    if (wanted == 'A') return std::isalpha(c) != 0;
    return wanted == '9' ? is_digit(c) : c == static_cast<unsigned char>(wanted);
  };
  return std::ranges::equal(picture, text.substr(0, picture.size()), fits) &&
         (text.size() == picture.size() || !is_digit(text[picture.size()]));
}

/// Nothing unless the start of `text` is a time in that format.
std::optional<Date> parse(const std::string& text, const char* format) {
  std::istringstream stream(text);
  date::sys_time<std::chrono::milliseconds> time;
  std::string* const no_abbreviation = nullptr;
  std::chrono::minutes offset{};
  date::from_stream(stream, format, time, no_abbreviation, &offset);
  if (stream.fail()) return std::nullopt;
  return Date{std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count()};
}

std::optional<Date> epoch_in(std::string text) {
  std::ranges::replace(text, 'T', ' ');
  for (const char* format : {"%F %T%Ez", "%F %T %Ez", "%F %T", "%F %R", "%F"}) {
    if (const std::optional<Date> epoch = parse(text, format)) return epoch;
  }
  return std::nullopt;
}

}  // namespace

std::string Date::text() const {
  const date::sys_seconds time{std::chrono::seconds(seconds)};
  return date::format(time_of_day() == 0 ? "%F" : "%FT%T", time);
}

std::optional<Date> date_in(const std::string& text) {
  // Outside the years 1970 to 2099, eight digits are some other number.
  constexpr Index kLastDay = 47'481;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!is_digit(text[at]) || (at > 0 && is_digit(text[at - 1]))) continue;
    for (const auto& [picture, format] : kSpellings) {
      if (!starts_like(std::string_view(text).substr(at), picture)) continue;
      const std::optional<Date> found = parse(text.substr(at, picture.size()), format);
      if (found && found->day() >= 0 && found->day() <= kLastDay) return found;
    }
  }
  return std::nullopt;
}

std::vector<Date> dates_of(const Container& file, const std::string& coordinate) {
  constexpr Index kMostDates = kMiB;
  const std::optional<DatasetInfo> entry = file.entry(coordinate);
  if (!entry || !entry->encoding) return {};
  const Attributes said = file.attributes(coordinate);
  const std::string units = text_in(said, "units").value_or("");
  const std::string calendar = lower_case(text_in(said, "calendar").value_or("standard"));
  const std::size_t since = units.find(" since ");
  if (since == std::string::npos || (calendar != "standard" && !calendar.ends_with("gregorian")))
    return {};
  const std::map<std::string, double> lengths{
      {"nanosecond", 1e-9}, {"microsecond", 1e-6}, {"millisecond", 1e-3}, {"second", 1},
      {"minute", 60},       {"hour", 3600},        {"day", Date::kDay}};
  const auto unit = std::ranges::find_if(
      lengths, [&](const auto& length) { return lower_case(units).starts_with(length.first); });
  const std::optional<Date> epoch = epoch_in(units.substr(since + 7));
  // Before 1583, the standard calendar is the Julian one.
  constexpr Index kFirstGregorianDay = -141'427;
  if (unit == lengths.end() || !epoch ||
      (epoch->day() < kFirstGregorianDay && calendar != "proleptic_gregorian")) {
    return {};
  }
  const SourcePtr source = file.open(coordinate, {});
  std::vector<Date> dates;
  for (const double value : read_real_vector(*source, kMostDates)) {
    const double seconds = std::round(value * unit->second) + static_cast<double>(epoch->seconds);
    if (std::isnan(seconds) || std::abs(seconds) > 4.2e9)
      throw InputError("{} holds {} {}, which is no date of an image", source->name(), value,
                       units);
    dates.push_back({static_cast<Index>(seconds)});
  }
  return dates;
}

}  // namespace gpuproc
