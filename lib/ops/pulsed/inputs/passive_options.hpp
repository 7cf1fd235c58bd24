#pragma once

#include "ops/pulsed/inputs/pulse_train.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// The options of a passive radar. Its two streams are cut into *batches*, which are its pulses;
/// the reference's batch is the code.
struct PassiveOptions {
  struct Batches {
    Index samples;
    Index in_dwell;
  };

  std::string reference;
  std::optional<Index> offset;
  std::optional<double> dwell;
  std::optional<double> max_doppler;

  void declare(OptionTable& table);
  /// False for any other radar. Throws UsageError if options are given that only this one has.
  [[nodiscard]] bool apply() const;

  /// Fills in the defaults by a `trial` train of any batches, which has a sample rate. Batches are
  /// `given` samples long if that is set.
  [[nodiscard]] Batches complete(const PulseTrain& trial, std::optional<Index> given);
};

}  // namespace gpuproc
