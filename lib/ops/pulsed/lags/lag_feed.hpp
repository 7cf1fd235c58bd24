#pragma once

#include "ops/pulsed/cleaning/findings.hpp"
#include "ops/pulsed/cleaning/outliers.hpp"
#include "ops/pulsed/lags/lag_job.hpp"

namespace gpuproc {

/// The pulses that one step takes, all from one period.
struct LagStep {
  Index period = 0;
  Range pulses;
  bool first = false;
  bool last = false;
  Index steps_left = 0;  ///< The most that follow in the chunk.
  PulseStore::Fetched fetched;
};

/// A step's frames on the device.
struct LagFrames {
  LagGrid grid{};
  LagBatch batch{};
  std::vector<FrameFacts> facts;  ///< The facts of each of the step's pulses.
  double power = 1;               ///< The samples were divided by its root.
};

/// Makes the frames of one run's steps. A period that takes several steps is passed over twice,
/// since the weights of its first products depend on the power of its last samples.
class LagFeed {
 public:
  /// It refers to `job`. A step has up to `depth` pulses.
  LagFeed(const LagJob& job, Index depth, const Device& device, Packing& input, Packing& resident);
  LagFeed(const LagFeed&) = delete;
  LagFeed& operator=(const LagFeed&) = delete;
  ~LagFeed() = default;

  /// Chooses and reads the next step of the chunk `periods`. It may run beside the other members.
  [[nodiscard]] LagStep read(Range periods, Index index, std::byte* input);
  void prepare(const LagStep& step, StepQueue& queue);
  /// The frames of the step that was prepared last.
  [[nodiscard]] const LagFrames& frames() const { return frames_; }
  [[nodiscard]] const PulseReader& reader() const { return reader_.raw(); }
  /// Once a step has ended its period, queues the number of valid pulses and what cleaning found.
  void store_findings(Index period, Index* valid_pulses, const FindingsOutput& output);

 private:
  /// What the host reads into each step's input.
  struct Tables {
    Tables(const LagJob& job, Packing& input);

    Field<Lag> lags;
    Field<int> edges;
    Field<Complex64> turns_within;
    Field<Complex128> turns_of_times;
    Field<Index> watched_delays;
    Field<Index> first_windows;
  };

  /// The next frames of a period from `pulse` on that may have been recorded.
  [[nodiscard]] Range next_frames(Index period, Index pulse) const;
  /// Widens `pulses` by those whose outliers spoil their frames.
  [[nodiscard]] Range watched_with(Range pulses) const;
  void begin_period(const LagStep& step);
  /// Makes the frames of a step's pulses, and returns their facts. `measures` adds their samples to
  /// the period's powers, and `counts` the pulses to its totals.
  std::vector<FrameFacts> make_frames(const LagStep& step, bool measures, bool counts);
  void count_pulses(const LagStep& step, const PulseBlock& block, View<const FrameFacts> facts);
  void find_weights();
  void group(const std::vector<FrameFacts>& facts);
  template <class T, int Rank>
  [[nodiscard]] View<T, Rank> resident(Field<T, Rank> field) const {
    return field.in(reader_.queue().memory().resident);
  }

  const LagJob& job_;
  Index depth_;
  Index batch_;  // The frames that are made from one block.
  Tables tables_;
  CleanReader reader_;
  std::vector<Outliers> outliers_;  // The outliers of each channel.
  // These pass between the host and the device.
  Field<FrameFacts> facts_;
  Field<PlacePower, 2> place_powers_;
  Field<double> staged_inverses_;
  Field<int> order_;
  Field<PulseGroup> groups_;
  Field<Index> staged_valid_;
  Field<float, 2> staged_levels_;
  // These stay on the device.
  Field<Complex64, 2> all_samples_;
  Field<int, 2> all_places_;
  Field<Complex64, 2> history_;
  Field<PlacePower, 3> power_tables_;
  Field<Index, 2> kept_;
  Field<Complex64, 2> sent_;
  Field<int, 2> places_;
  Field<Complex64, 2> samples_;

  // These belong to read().
  Index period_ = 0;
  Index next_pulse_ = 0;
  // These members describe the period that is being prepared.
  Index valid_ = 0;
  NoiseLevels levels_;
  std::vector<double> inverse_powers_;
  LagFrames frames_;
};

}  // namespace gpuproc
