#pragma once

#include "ops/pulsed/cleaning/clutter_solver.hpp"
#include "ops/pulsed/reader/pulse_reader.hpp"

namespace gpuproc {

/// The memory and the launches that fit some periods' clutter, and subtract it from their blocks.
class ClutterCanceller {
 public:
  /// It refers to `reader`, and fits up to `periods` at these `delays`. With none, it holds the
  /// amplitudes of one that another has fitted.
  ClutterCanceller(PulseReader& reader, Range delays, Index periods, const Device& device,
                   Packing& input, Packing& resident);

  /// Gives a block whose samples have lost their offsets.
  using Read = std::function<PulseBlock(Range pulses, const Stretches& delays)>;
  using FindRuns = std::function<UsableRuns(const PulseBlock&, Index channel)>;
  /// Begins on these periods, whose `offsets` are on the device, as (channel, period).
  void begin(PeriodRun periods, View<const Offsets, 2> offsets);
  void fit(const Read& read, const FindRuns& find_runs);
  /// (channels, periods, delays), on the device.
  [[nodiscard]] View<Complex128, 3> amplitudes() const {
    return resident(amplitudes_.shaped(offsets_.shape[0], periods_.count(), delays_.size()));
  }
  void subtract(const PulseBlock& block, Range delays) const;

 private:
  void fit_batch(Range batch, Index channel, const Read& read, const FindRuns& find_runs);
  void add_to_fit(const PulseBlock& block, Index channel, Range delays, const FindRuns& find_runs);
  [[nodiscard]] ClutterSegments segments_of(const PulseBlock& block, Index channel,
                                            Range delays) const;
  template <class T, int Rank>
  [[nodiscard]] View<T, Rank> resident(Field<T, Rank> field) const {
    return field.in(reader_.queue().memory().resident);
  }

  PulseReader& reader_;
  Range delays_;
  Range fitted_;  // The delays whose samples the clutter is fitted to.
  ClutterSolver solver_;
  Index shared_limit_;
  Field<double, 3> twiddles_;
  Field<double, 4> scratch_;
  Field<Complex128> terms_;
  Field<Complex128, 3> amplitudes_;

  PeriodRun periods_;
  View<const Offsets, 2> offsets_;
};

}  // namespace gpuproc
