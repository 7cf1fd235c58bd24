#pragma once

#include <optional>
#include <string>

#include "io/input.hpp"
#include "io/samples/timeline.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// When and how fast an echo's samples were taken, as far as that is known.
struct EchoClock {
  std::optional<long double> start;  ///< In nanoseconds since 1970.
  bool is_exact = false;             ///< `start` is good to a sample.
  double sample_rate = 0;
  Index samples = 0;
};

/// The stream of a SigMF or WAV recording, whose captures put its samples in their places in time.
class CapturedStream {
 public:
  /// That of `array`, which `input` has just opened at `location`; nothing unless it is such a
  /// stream. `sample_rate` serves if the recording gives none.
  [[nodiscard]] static std::optional<CapturedStream> of(const Input& input,
                                                        const std::string& location,
                                                        const PulseArray& array,
                                                        std::optional<double> sample_rate);

  [[nodiscard]] EchoClock clock() const;

  [[nodiscard]] const PulseArray& as_stored() const { return array_; }
  /// The array, with NaN for the samples that were lost.
  [[nodiscard]] PulseArray with_gaps() const;
  /// The same, moved so that equal positions in it and in the echo are equal times. Throws
  /// InputError if their times leave that in doubt.
  [[nodiscard]] PulseArray aligned_with(const EchoClock& echo) const;

  /// Moves the starts of `schedule`, which count stored samples, to their places among the gaps.
  void place(Schedule& schedule) const;
  /// Throws InputError if time jumps by an unknown amount among the pulses of a periodic `train`.
  void require_known_times(const PulseTrain& train) const;

  /// The one frequency to which it was tuned during `train`.
  [[nodiscard]] std::optional<double> carrier_of(const PulseTrain& train) const;
  [[nodiscard]] std::optional<std::string> epoch_of(const PulseTrain& train) const;

 private:
  CapturedStream(const SampleFile& file, PulseArray array, Index skipped,
                 std::optional<double> sample_rate);
  [[nodiscard]] Range stored_samples_of(const PulseTrain& train) const;

  const SampleFile* file_;
  PulseArray array_;
  Index skipped_;  ///< The stored samples before the array's, which may be a slice.
  bool is_aligned_by_user_ = false;
  std::optional<double> sample_rate_;
  std::shared_ptr<const Timeline> timeline_;
};

}  // namespace gpuproc
