#pragma once

#include "io/input.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// The options that describe an FMCW radar.
class SweepOptions {
 public:
  void declare(OptionTable& table);

  /// False for any other radar. The file may give the rate. Throws UsageError if options are given
  /// that only such a radar has.
  [[nodiscard]] bool apply(Input& input);
  /// Describes the sweeps of an `echo`, which have `length` samples each, and fills in the
  /// defaults.
  [[nodiscard]] Sweep open(const PulseArray& echo, Index length, Input& input);

 private:
  bool is_declared_ = false;
  std::optional<double> rate_;
  std::optional<Index> nfft_;
  std::optional<double> permittivity_;
  std::optional<Index> transmitters_;
};

/// Real sweeps have only their positive frequencies.
[[nodiscard]] inline Index gates_in(const Sweep& sweep, const PulseArray& echo) {
  return echo.source().encoding().is_complex() ? sweep.nfft : sweep.nfft / 2;
}

}  // namespace gpuproc
