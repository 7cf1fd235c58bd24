#pragma once

#include <string>

#include "core/index.hpp"

namespace gpuproc::digital_rf {

/// Converts between times and samples counted from 1970 UTC, at a rate that is a ratio of whole
/// numbers. Such counts pass 2^53, so nothing here is rounded through a double.
struct Clock {
  Index numerator = 1;  ///< Both are below 2^60.
  Index denominator = 1;

  [[nodiscard]] double rate() const;
  [[nodiscard]] bool same_rate(const Clock& other) const;

  [[nodiscard]] Index millisecond_of(Index sample) const;
  /// The first sample at or after a time; kLastSample if the count would be larger.
  [[nodiscard]] Index first_sample_from_millisecond(Index millisecond) const;
  [[nodiscard]] Index first_sample_from(Index nanosecond) const;
  [[nodiscard]] Index sample_nearest(Index nanosecond) const;
  /// "2019-08-29 19:08:20.000100", with three more digits if they are not all zero.
  [[nodiscard]] std::string utc(Index sample) const;
};

/// Leaves room to add a size.
constexpr Index kLastSample = 14 * kHuge;

/// Nanoseconds since 1970, of an ISO 8601 time or of Unix seconds. Throws UsageError.
[[nodiscard]] Index parse_utc(const std::string& text);

}  // namespace gpuproc::digital_rf
