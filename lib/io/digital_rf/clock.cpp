#include "io/digital_rf/clock.hpp"

#include <chrono>
#include <string_view>

#include "core/error.hpp"

namespace gpuproc::digital_rf {
namespace {

using Wide = __int128_t;
constexpr Index kNanoseconds = 1'000'000'000;
constexpr Index kSecondsADay = 86'400;

Index first_sample_at(const Clock& clock, Index ticks, Index ticks_a_second) {
  const Wide divisor = Wide{clock.denominator} * ticks_a_second;
  const Wide sample = (Wide{ticks} * clock.numerator + divisor - 1) / divisor;
  return static_cast<Index>(std::min<Wide>(sample, kLastSample));
}

/// Takes the fields of a time from the front of its text.
class TimeReader {
 public:
  explicit TimeReader(const std::string& text) : text_(text), rest_(text) {}

  void require(bool condition) const {
    if (condition) return;
    throw UsageError("'{}' is not a UTC time from 1970 to 2255, such as 2019-08-29T19:08:20.5",
                     text_);
  }

  [[nodiscard]] bool done() const { return rest_.empty(); }

  bool take(std::string_view any_of) {
    if (done() || any_of.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Index number(Index most) {
    require(at_digit());
    Index value = 0;
    while (at_digit()) {
      value = value * 10 + digit();
      require(value <= most);
    }
    return value;
  }

  Index fraction_in_nanoseconds() {
    if (!take(".")) return 0;
    require(at_digit());
    Index value = 0;
    for (Index place = kNanoseconds / 10; at_digit(); place /= 10) value += place * digit();
    return value;
  }

  /// HH:MM[:SS]
  Index seconds_of_day() {
    const Index hours = number(23);
    require(take(":"));
    const Index minutes = number(59);
    return hours * 3600 + minutes * 60 + (take(":") ? number(59) : 0);
  }

 private:
  [[nodiscard]] bool at_digit() const {
    return !done() && rest_.front() >= '0' && rest_.front() <= '9';
  }

  Index digit() {
    const Index value = rest_.front() - '0';
    rest_.remove_prefix(1);
    return value;
  }

  const std::string& text_;
  std::string_view rest_;
};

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
  const auto seconds = static_cast<Index>(scaled / numerator);
  const auto nanoseconds = static_cast<Index>(scaled % numerator * kNanoseconds / numerator);
  const std::chrono::year_month_day date{
      std::chrono::sys_days{std::chrono::days{seconds / kSecondsADay}}};
  std::string text =
      fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:09}", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                  seconds / 3600 % 24, seconds / 60 % 60, seconds % 60, nanoseconds);
  if (nanoseconds % 1000 == 0) text.resize(text.size() - 3);
  return text;
}

Index parse_utc(const std::string& text) {
  constexpr Index kLastSecond = 9'000'000'000;
  TimeReader reader(text);
  Index seconds = reader.number(kLastSecond);
  const bool has_date = reader.take("-");
  if (has_date) {
    reader.require(seconds <= 9999);
    const std::chrono::year year(static_cast<int>(seconds));
    const std::chrono::month month(reader.number(12));
    reader.require(reader.take("-"));
    const std::chrono::year_month_day date(year, month, std::chrono::day(reader.number(31)));
    reader.require(date.ok());
    seconds = std::chrono::sys_days(date).time_since_epoch().count() * kSecondsADay;
    if (reader.take("Tt ")) seconds += reader.seconds_of_day();
  }
  const Index nanoseconds = reader.fraction_in_nanoseconds();
  if (has_date && !reader.take("Zz") && !reader.done()) {
    const bool east = reader.take("+");
    reader.require(east || reader.take("-"));
    seconds += (east ? -1 : 1) * reader.seconds_of_day();
  }
  reader.require(reader.done() && seconds >= 0 && seconds <= kLastSecond);
  return seconds * kNanoseconds + nanoseconds;
}

}  // namespace gpuproc::digital_rf
