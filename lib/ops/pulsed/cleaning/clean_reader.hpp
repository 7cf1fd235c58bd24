#pragma once

#include "ops/pulsed/cleaning/cleaning_options.hpp"
#include "ops/pulsed/cleaning/clutter_canceller.hpp"

namespace gpuproc {

/// Gives blocks without their periods' DC offsets and clutter, which each channel has by itself.
/// Without such options it changes nothing. Measuring a period passes over it block by block, so
/// memory does not grow with it.
class CleanReader {
 public:
  /// It refers to `reading` and `options`, and measures up to `periods` at once. With none, it only
  /// recalls the background of one that another reader has measured.
  CleanReader(const Reading& reading, const CleaningOptions& options, PulseReader::Sizes sizes,
              Index periods, const Device& device, Packing& input, Packing& resident);
  CleanReader(const CleanReader&) = delete;
  CleanReader& operator=(const CleanReader&) = delete;
  ~CleanReader() = default;

  /// The reader below, whose blocks are as they were recorded.
  [[nodiscard]] PulseReader& raw() { return raw_; }
  [[nodiscard]] const PulseReader& raw() const { return raw_; }
  [[nodiscard]] const CleaningOptions& options() const { return options_; }
  [[nodiscard]] StepQueue& queue() const { return raw_.queue(); }

  /// Makes these the periods whose pulses read() cleans. False if they were so already.
  bool measure(PeriodRun periods);
  [[nodiscard]] PeriodRun periods() const { return periods_; }

  [[nodiscard]] PulseBlock read(Range pulses, const Stretches& delays, BlockOptions options = {});
  /// As PulseReader::read_codes().
  [[nodiscard]] PulseBlock read_codes(Range pulses);
  /// They last until the next call. Only for a train that has unusable samples, or is measured.
  [[nodiscard]] UsableRuns find_runs(const PulseBlock& block, Index channel = 0);

 private:
  /// As (channel, period).
  [[nodiscard]] std::vector<Offsets> measure_offsets();
  [[nodiscard]] View<Offsets, 2> offsets() const {
    return resident(offsets_.shaped(raw_.train().channel_count(), periods_.count()));
  }
  void use_offsets(std::span<const Offsets> offsets);
  /// False unless there is one period, whose background another reader has measured.
  [[nodiscard]] bool recall_background();
  void keep_backgrounds(const std::vector<Offsets>& offsets);
  void subtract_offsets(const PulseBlock& block) const;
  void subtract_code_offsets(PulseBlock& block);
  template <class T, int Rank>
  [[nodiscard]] View<T, Rank> resident(Field<T, Rank> field) const {
    return field.in(queue().memory().resident);
  }

  PulseReader raw_;
  const CleaningOptions& options_;
  Field<Offsets> staged_offsets_;
  Field<Offsets> offsets_;
  Field<Index> edges_;
  Field<Index> edge_counts_;
  std::optional<ClutterCanceller> clutter_;
  Field<Complex128> staged_amplitudes_;

  PeriodRun periods_;
  bool codes_have_offsets_ = false;
};

/// The sums of a block's pulses in each channel, as (channel, pulse), and their codes' energies.
struct BlockSums {
  /// `kernel` says which of the samples count.
  BlockSums(PulseReader& reader, PulseBlock& block, SumSamplesKernel kernel = {});

  std::vector<SampleSums> sums;
  std::vector<double> energies;
};

/// Calls visit(pulse, channel, its sums) for each valid one of `pulses`, in order. `sum_part` gives
/// the sums of one block.
void sum_valid_pulses(const PulseReader& reader, Range pulses, const Stretches& delays,
                      const std::function<BlockSums(Range, const Stretches&)>& sum_part,
                      const std::function<void(Index, Index, const SampleSums&)>& visit);

}  // namespace gpuproc
