#pragma once

#include <optional>
#include <vector>

#include "io/samples/sample_file.hpp"

namespace gpuproc {

/// Where the stored samples of a recording lie in time. A receiver that overflows loses samples,
/// and the next capture then says by its index or its time how many.
///
/// A *place* counts the samples that the receiver took, stored or lost. Places and stored samples
/// both count from the first of `stored`.
class Timeline {
 public:
  Timeline(const SampleLayout& layout, Range stored, std::optional<double> sample_rate);

  [[nodiscard]] Index size() const { return place_of(count_ - 1) + 1; }
  [[nodiscard]] Index lost_samples() const { return size() - count_; }
  [[nodiscard]] Index place_of(Index stored) const;
  /// The first stored sample at or after `place`.
  [[nodiscard]] Index stored_from(Index place) const;

  /// A stored sample inside `samples` before which time jumps back, or by an amount that the
  /// captures give too coarsely. No gap is made there.
  [[nodiscard]] std::optional<Index> unknown_jump_in(Range samples) const;

  /// The time of a place, in nanoseconds since 1970, by the nearest capture that has one.
  [[nodiscard]] std::optional<long double> time_of(Index place) const;
  /// Whether the captures' times have enough digits to name a sample.
  [[nodiscard]] bool has_exact_times() const { return has_exact_times_; }

  /// `source`, whose first axis is the stored samples, at `places`. It is NaN where there are none.
  [[nodiscard]] SourcePtr placed(const SourcePtr& source, Range places) const;

  /// Stored samples that follow each other without a gap, up to the next stretch.
  struct Stretch {
    Index stored = 0;
    Index place = 0;
  };

 private:
  struct Stamp {
    Index place = 0;
    Index time = 0;
    Index jumps_before = 0;  ///< The unknown ones. Times do not carry across them.
  };

  Index count_;
  std::optional<double> sample_rate_;
  bool has_exact_times_ = false;
  std::vector<Stretch> stretches_;
  std::vector<Index> unknown_jumps_;
  std::vector<Stamp> stamps_;
};

}  // namespace gpuproc
