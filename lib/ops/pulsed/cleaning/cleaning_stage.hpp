#pragma once

#include "io/input.hpp"
#include "ops/pass.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {

/// Cleaning as a part of an operation's Task.
class CleaningStage {
 public:
  explicit CleaningStage(PulseSum sum) : sum_(sum) {}

  [[nodiscard]] const CleaningOptions& options() const { return options_; }
  void declare(OptionTable& table) { options_.declare(table, sum_); }
  /// Applies the options to `train`, whose periods will have `period` pulses.
  void open(PulseTrain& train, Index period, Input& input);
  /// Adds the passes that warn of an option that the data need, and of a calibration that failed.
  void add_passes(std::vector<Pass>& passes) const;

 private:
  PulseSum sum_;
  CleaningOptions options_;
  std::optional<PulseTrain> train_;
  Index period_ = 1;
};

}  // namespace gpuproc
