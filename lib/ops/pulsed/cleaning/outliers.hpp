#pragma once

#include "kernels/cleaning/weights.hpp"
#include "ops/pulsed/cleaning/clean_reader.hpp"

namespace gpuproc {

/// Finds the pulses whose mean power in a window, once they are cleaned, is over --outliers times
/// the median of their period's valid pulses.
class Outliers {
 public:
  /// The median of a longer period is of this many pulses, so that memory does not grow with it.
  static constexpr Index kMostPulses = 1024;

  struct Sizes {
    Index windows;
    Index periods;
    Index period_length;
    Index channel = 0;  ///< The one that is watched.
  };

  /// It refers to `reader`.
  Outliers(CleanReader& reader, Sizes sizes, Packing& input, Packing& resident);

  /// Finds the limits of the reader's periods, in windows as long as the code.
  void find_limits(const GateWindows& windows);
  /// The powers of a block that holds those windows. They last until the next call.
  [[nodiscard]] WatchedPowers watch(const PulseBlock& block, const BlockWindows& windows);
  /// Reads these pulses and gives their powers. They need not be valid or even chosen.
  [[nodiscard]] WatchedPowers watch(Range pulses, const GateWindows& windows);

 private:
  [[nodiscard]] BlockWindows windows_in(const PulseBlock& block, const GateWindows& windows);
  [[nodiscard]] View<const double, 2> energy_before(const PulseBlock& block);

  CleanReader& reader_;
  Index channel_;
  Field<Index> columns_;
  Field<Index> places_;
  Field<double> energy_before_;
  Field<float, 2> powers_;
  Field<float, 3> period_powers_;  // (periods, windows, pulses)
  Field<double, 2> limits_;
};

/// At most so many recorded pulses of a period, spread over it, in ascending order.
[[nodiscard]] std::vector<Index> sample_of_pulses(const PulseReader& reader, Range period,
                                                  Index most = Outliers::kMostPulses);

}  // namespace gpuproc
