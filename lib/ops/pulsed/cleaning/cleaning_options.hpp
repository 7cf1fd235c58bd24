#pragma once

#include "ops/pulsed/cleaning/backgrounds.hpp"
#include "ops/pulsed/reader/reading.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// How an operation adds its pulses. Only powers can do without a pulse in some gates.
enum class PulseSum { of_powers, coherent };

/// The steps between the recording and an operation's arithmetic, in the order of these members.
/// Windows count samples from the pulse's start.
struct CleaningOptions {
  static constexpr Index kMostClutterDelays = 4096;

  std::vector<Range> rx_windows;  ///< apply_to() merges them.
  std::string rx_mask;
  bool remove_dc = false;
  bool keep_dc = false;  ///< With neither, add_needed_cleaning() decides.
  std::optional<Range> dc_window;
  std::optional<Index> dc_pulses;
  std::optional<Range> clutter;  ///< Delays.
  std::optional<double> outliers;
  std::optional<Range> noise_window;
  std::optional<Range> cal_window;
  std::optional<double> cal_kelvin;
  /// No option: a job with a detector sets it, and all its readers then share what they measure.
  std::shared_ptr<Backgrounds> backgrounds;

  void declare(OptionTable& table, PulseSum sum);

  /// Tells `train` which of its samples are usable. `mask` is that of rx_mask, or null. Throws
  /// UsageError if the options do not fit the train, and InputError if the mask does not.
  void apply_to(PulseTrain& train, const SourcePtr& mask);

  /// True if rx_windows leave none of these samples.
  [[nodiscard]] bool blanks(Range samples) const {
    return !rx_windows.empty() && !overlaps(rx_windows, samples);
  }
  /// Throws a UsageError that names `option`, unless `window` has received samples of each pulse.
  void require_received(const char* option, const std::optional<Range>& window,
                        const PulseTrain& train) const;
  /// True if something must be known of a whole period before any of it is processed.
  [[nodiscard]] bool measures_periods() const { return remove_dc || measures_more_than_offsets(); }
  /// True if that takes much of a `period` of pulses, which are then worth keeping at hand.
  [[nodiscard]] bool passes_over(Index period) const {
    const bool takes_few = dc_pulses && *dc_pulses <= period / 4;
    return (remove_dc && !takes_few) || measures_more_than_offsets();
  }
  [[nodiscard]] bool measures_more_than_offsets() const {
    return clutter || outliers || noise_window;
  }
  /// The delays from which the offset is measured.
  [[nodiscard]] Range offset_delays(const PulseTrain& train) const;
  /// The reading of `train` for an operation with these `needs` of its own.
  [[nodiscard]] Reading reading_of(PulseTrain train, Reading::Needs needs = {}) const;
};

/// The delays of each pulse's own samples.
[[nodiscard]] Range own_delays(const PulseTrain& train);
/// The pulse's own delays that an echo from `clutter` can reach.
[[nodiscard]] Range fitted_delays(const PulseTrain& train, Range clutter);

}  // namespace gpuproc
