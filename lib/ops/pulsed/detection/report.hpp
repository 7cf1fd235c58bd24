#pragma once

#include "ops/pulsed/detection/period_detector.hpp"
#include "ops/pulsed/detection/table.hpp"

namespace gpuproc::detect {

/// Turns fitted targets into rows of the table, in physical units.
class Reporter {
 public:
  /// It refers to `recording` and `device`.
  Reporter(const Recording& recording, Device& device);

  /// Once the recording has been given its memory.
  void share_memory();

  /// The strongest first.
  [[nodiscard]] std::vector<Detection> rows_of(const Period& period,
                                               std::vector<Target> targets) const;

 private:
  [[nodiscard]] Index delay_of(Index gate) const { return train_.gates.delays[gate]; }
  [[nodiscard]] Index nearest_gate(double delay) const;
  [[nodiscard]] Detection row_of(const Period& period, const Target& target) const;
  /// `targets` are in the order of their `rows`.
  void add_channels(const Period& period, const std::vector<Target>& targets,
                    std::vector<Detection>& rows) const;

  const Recording& recording_;
  const PulseTrain& train_;
  std::vector<Index> by_delay_;
  // These read each channel, if the targets were found in their sum.
  CleaningOptions cleaning_;
  std::optional<Recording> each_channel_;
};

}  // namespace gpuproc::detect
