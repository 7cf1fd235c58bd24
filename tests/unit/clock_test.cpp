#include "io/digital_rf/clock.hpp"

#include <gtest/gtest.h>

#include "core/error.hpp"

namespace gpuproc {
namespace {

TEST(UtcTimes, EachSpellingGivesItsNanosecond) {
  constexpr Index kSecond = 1'000'000'000;
  constexpr Index kMinute = 1'567'105'680 * kSecond;  // 2019-08-29T19:08Z
  const std::vector<std::pair<std::string, Index>> cases{
      {"1970-01-01", 0},
      {"1969-12-31T23:30-00:30", 0},
      {"2019-08-29T19:08", kMinute},
      {"2019-08-29t19:08:20z", kMinute + 20 * kSecond},
      {"2019-08-29 19:08:20.5", kMinute + 20'500'000'000},
      {"2019-08-29T19:08:59.9999999999Z", kMinute + 60 * kSecond - 1},
      {"2019-08-30T00:38:00.000000001+05:30", kMinute + 1},
      {"2019-08-29T15:38:00.25-0330", kMinute + kSecond / 4},
      {"1567105680", kMinute},
      {"1567105680.0000000019", kMinute + 1},
      {"9000000000.25", 9'000'000'000 * kSecond + kSecond / 4}};
  for (const auto& [text, time] : cases) EXPECT_EQ(digital_rf::parse_utc(text), time) << text;
  EXPECT_EQ((digital_rf::Clock{kSecond, 1}.utc(kMinute - 1)), "2019-08-29 19:07:59.999999999");
}

TEST(UtcTimes, WhatIsNoTimeIsRefused) {
  for (const char* text : {"",
                           "noon",
                           "-1",
                           "-0.5",
                           ".5",
                           "5.",
                           "1.2.3",
                           "1e9",
                           "9000000001",
                           "99999999999999999999",
                           "1969-12-31",
                           "2255-12-31",
                           "9999-01-01",
                           "2019-02-29",
                           "2019-08-291",
                           "2019-08-29T19",
                           "2019-08-29T24:00",
                           "2019-08-29T19:60",
                           "2019-08-29T19:08.5",
                           "2019-08-29T19:08:60",
                           "2019-08-29T19:08:205",
                           "2019-08-29T19:08:20+24:00",
                           "2019-08-29T19:08:20+02:75",
                           "2019-08-29T19:08:20+0275",
                           "2019-08-29T19:08:20.",
                           "2019-08-29T19:08:.5",
                           "2019-08-29T19:08:20Z0"}) {
    EXPECT_THROW(std::ignore = digital_rf::parse_utc(text), UsageError) << text;
  }
}

}  // namespace
}  // namespace gpuproc
