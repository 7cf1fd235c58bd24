#pragma once

#include <atomic>

#include "ops/pulsed/cleaning/findings.hpp"
#include "ops/pulsed/feed/periods.hpp"
#include "ops/pulsed/lags/frame_reader.hpp"

namespace gpuproc {

/// What the runs of one job share.
struct LagJob {
  LagJob(PulseTrain train, const LagOptions& options);

  /// The period's pulses. The last period also has those that the recording's end cuts off: they
  /// are not counted, but their samples hold the echoes of those that are.
  [[nodiscard]] Range frames(Index period) const;

  [[nodiscard]] Index slices_for(Index pulses) const;

  Periods periods;
  LagGeometry geometry;
  Downsampler downsample;
  Index cut_off = 0;
  Index most_moments = 0;  ///< Groups of a step that can have them.
  mutable std::atomic<bool> warned_of_code = false;
};

/// The places in a step's input buffer, for `depth` pulses.
struct LagInput {
  LagInput(const LagJob& job, Index depth);

  Packing packing;
  Field<Lag> lags;
  Field<int> edges;
  Field<double> inverse_powers;
  Field<Index> valid;
  Findings findings;
  Field<int> order;
  Field<PulseGroup> groups;
  Field<Complex64> sent;
  Field<int> places;
  Field<Complex64> samples;
};

/// What one step holds, all of it from one period.
struct LagStep {
  LagInput input;
  Index period = 0;
  bool first = false;
  bool last = false;
  Index steps_left = 0;  ///< In the chunk, after this one; at most.
  double power = 1;      ///< The samples were divided by its root.
  LagBatch counts{};     ///< Without its pointers.

  [[nodiscard]] LagBatch batch(const std::byte* buffer) const;
};

/// Reads the steps of one run, in order. A period that takes several is read twice, since the
/// weights of its first products depend on the power of its last samples.
class LagFeed {
 public:
  LagFeed(const LagJob& job, Index depth, ThreadPool& pool)
      : job_(job), depth_(depth), pool_(pool), powers_(0) {}

  [[nodiscard]] LagStep read(Range periods, Index step, std::byte* input);

 private:
  /// The next frames from `pulse` on that may have been recorded.
  [[nodiscard]] Range next_frames(Index pulse) const;
  void begin_period(std::byte* input);
  /// Adds to powers_ if `measure`.
  std::vector<Frame> load(Range pulses, bool measure, std::byte* input);
  void tally(Range pulses, const std::vector<Frame>& frames);
  void group(const std::vector<Frame>& frames, LagStep& step, std::byte* input) const;

  const LagJob& job_;
  Index depth_;
  ThreadPool& pool_;

  // Of the period that is being read.
  Index period_ = 0;
  Index next_pulse_ = 0;
  std::shared_ptr<FrameReader> reader_;  // Null between periods.
  PowerByPlace powers_;
  bool measured_ = false;
  Index valid_ = 0;
  std::vector<Index> kept_;
};

}  // namespace gpuproc
