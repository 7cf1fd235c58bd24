#pragma once

#include "io/input.hpp"
#include "ops/pass.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// Stretches of each pulse, in ascending order and apart.
struct Windows {
  std::vector<Range> ranges;
};
[[nodiscard]] Json spelling_of(const Windows& windows);

/// The stage between the recording and an operation's arithmetic. Its steps come in the order of
/// these members. Windows count samples from the pulse's start.
struct CleaningOptions {
  std::optional<Windows> rx_windows;
  std::string rx_mask;
  bool remove_dc = false;
  std::optional<Range> clutter;  ///< Delays.
  std::optional<double> outliers;
  std::optional<Range> noise_window;
  std::optional<Range> cal_window;
  std::optional<double> cal_kelvin;

  /// Makes `train` one that is cleaned as it is read. `mask` is that of rx_mask, or null. Throws
  /// UsageError if the options do not fit the train, and InputError if the mask does not.
  void apply_to(PulseTrain& train, const SourcePtr& mask, ThreadPool& pool) const;
};

/// How an operation adds its pulses. Only powers can do without a pulse in some gates.
enum class PulseSum { of_powers, coherent };

/// Cleaning as a part of an operation's Task.
class CleaningStage {
 public:
  explicit CleaningStage(PulseSum sum) : sum_(sum) {}

  [[nodiscard]] const CleaningOptions& options() const { return options_; }
  void declare(OptionTable& table);
  /// Applies the options to `train`, whose periods will have `period` pulses.
  void open(PulseTrain& train, Index period, Input& input);
  /// Adds those that warn: of an option that the data need, and of a calibration that failed.
  void add_passes(std::vector<Pass>& passes) const;

 private:
  PulseSum sum_;
  CleaningOptions options_;
  std::optional<PulseTrain> train_;
  Index period_ = 1;
};

}  // namespace gpuproc
