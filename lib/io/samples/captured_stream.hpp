#pragma once

#include <optional>
#include <string>

#include "io/input.hpp"
#include "io/samples/timeline.hpp"

namespace gpuproc {

/// When and how fast an echo's samples were taken, as far as that is known.
struct EchoClock {
  std::optional<long double> start;  ///< The echo's start, in nanoseconds since 1970.
  bool is_exact = false;             ///< `start` is good to a sample.
  double sample_rate = 0;
  Index samples = 0;
};

/// The stream of a SigMF or WAV recording, whose captures put its samples in their places in time.
class CapturedStream {
 public:
  /// The stream of `array`, which `input` has just opened at `location`, and whose first axis is
  /// the samples'. Returns nothing unless it is such a stream. `sample_rate` is used if the
  /// recording gives none.
  [[nodiscard]] static std::optional<CapturedStream> of(const Input& input,
                                                        const std::string& location,
                                                        SourcePtr array,
                                                        std::optional<double> sample_rate);

  [[nodiscard]] EchoClock clock() const;
  [[nodiscard]] const std::shared_ptr<const Timeline>& timeline() const { return timeline_; }

  [[nodiscard]] const SourcePtr& as_stored() const { return array_; }
  /// The array, with NaN for the samples that were lost.
  [[nodiscard]] SourcePtr with_gaps() const;
  /// The array with its gaps, shifted so that equal positions in it and in the echo are equal
  /// times. Throws InputError if their times leave that in doubt.
  [[nodiscard]] SourcePtr aligned_with(const EchoClock& echo) const;

  /// The first of `places`, but for their very first, before which time jumps by an unknown amount.
  [[nodiscard]] std::optional<Index> unknown_jump_in(Range places) const;
  /// Throws an InputError that names the jump before `place`, and then its `consequence`.
  [[noreturn]] void refuse_jump(Index place, const std::string& consequence) const;

  /// The one frequency to which it was tuned at `places`.
  [[nodiscard]] std::optional<double> carrier_at(Range places) const;
  [[nodiscard]] std::optional<std::string> utc_at(Index place) const;

 private:
  CapturedStream(const SampleFile& file, SourcePtr array, Index skipped,
                 std::optional<double> sample_rate);
  [[nodiscard]] Range stored_samples_at(Range places) const;

  const SampleFile* file_;
  SourcePtr array_;
  Index skipped_;  ///< The stored samples before the array's, which may be a slice.
  bool is_aligned_by_user_ = false;
  std::optional<double> sample_rate_;
  std::shared_ptr<const Timeline> timeline_;
};

}  // namespace gpuproc
