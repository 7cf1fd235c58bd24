#pragma once

#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// What a job reads of each pulse of a train, whichever gates a chunk has. All readers of the job
/// share it.
class Reading {
 public:
  struct Needs {
    /// The delays that are read beside the gates' windows. A step reads them with its gates, if
    /// they are not many more.
    Stretches delays;
    /// The codes of other pulses are needed if they were sent within this many samples before or
    /// after any of a pulse's delays.
    std::optional<Index> senders_within;
    /// A code must have energy under this window to be valid. Empty for none.
    std::vector<float> code_window;
    bool judges = true;  ///< If not, every pulse counts as valid.
    /// If there are any, the gates have only these samples from each pulse's start. Cleaning is
    /// still measured on all.
    Stretches only_samples;
  };

  Reading(PulseTrain pulses, Needs needs);

  /// The pulses whose codes `pulses` need.
  [[nodiscard]] Range senders_of(Range pulses) const;
  /// The pulses whose starts a device must know, to work on `pulses`.
  [[nodiscard]] Range neighbours_of(Range pulses) const;

  /// The delays that an echo's box holds for `delays`: with the code, if that is among them.
  [[nodiscard]] Stretches with_code(const Stretches& delays) const;

  PulseTrain train;
  std::vector<float> code_window;
  bool judges;
  Stretches only_samples;
  bool reads_beyond_gates;
  Stretches all;           ///< Every delay that the job needs.
  Index width;             ///< The number of delays in `all`.
  Index stored_width;      ///< The most elements that a pulse takes in a box with all of them.
  Index most_senders = 0;  ///< Beside the pulses themselves, as are the neighbours.
  Index most_neighbours = 0;

 private:
  [[nodiscard]] Range around(Range pulses, Range delays) const;

  std::optional<Range> sender_delays_;
  Range neighbour_delays_;
};

}  // namespace gpuproc
