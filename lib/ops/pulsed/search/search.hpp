#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ops/operation.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

constexpr Index kMostAccelerations = Index{1} << 20;

struct SearchOptions {
  Index coherent = 1;  ///< Pulses in a period.
  Index decimation = 1;
  std::optional<Index> nfft;
  Sequence accelerations;  ///< m/s^2
  double pfa = 1e-6;
  bool flip_doppler = false;
  bool no_conjugate = false;
  bool no_fused = false;

  void declare(OptionTable& table);
};

/// The peak over velocity and acceleration at each gate of each period. Throws UsageError if the
/// options do not fit, and InputError without a sample rate or a carrier.
[[nodiscard]] std::unique_ptr<Computation> make_search(PulseTrain train, SearchOptions options);

[[nodiscard]] Table detection_table();
/// The pass that adds that table.
Attributes detect(PassContext& job, const SearchOptions& options);

[[nodiscard]] Operation search_operation();

}  // namespace gpuproc
