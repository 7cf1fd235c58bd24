#pragma once

#include "ops/pulsed/pulse_doppler/buffers.hpp"
#include "ops/pulsed/pulse_doppler/map_rules.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"
#include "ops/pulsed/pulse_doppler/sweep_tables.hpp"

namespace gpuproc::doppler {

/// The steps of one run. A chunk first makes its maps, a tile of gates at a time: one or more steps
/// compress the tile's pulses, and the last of them transforms and tests it. If /compressed is
/// kept, the chunk's own pulses are then compressed once more, straight into the output.
class Steps {
 public:
  /// The places of /power, /cube and /compressed in the layout, where they are kept.
  struct Datasets {
    Index power = 0;
    Index cube = 0;
    Index compressed = 0;
  };

  /// It refers to `periods` and `options`, and must outlive its steps.
  Steps(const Periods& periods, const PulseDopplerOptions& options, Tiling tiling,
        const Device& device);

  [[nodiscard]] Footprint footprint() const;
  /// Makes the plans and the tables that a footprint does without.
  void start(Device& device, Datasets datasets, Cfar cfar);
  [[nodiscard]] Step read(Range rows, Index index, std::byte* input);
  [[nodiscard]] Attributes summary() const;

 private:
  using Correlations = std::vector<std::shared_ptr<const GateCorrelation>>;

  struct KeptRules {
    std::optional<MapRules> usual;  ///< For a whole period of valid pulses and usual codes.
    std::optional<MapRules> other;
  };

  /// One for each of `maps`.
  [[nodiscard]] const Correlations& correlations_of(Range maps);
  [[nodiscard]] FeedStep fetch(Range pulses, Range gates, bool begins, std::byte* input);
  Step map_step(Range maps, Range tested, Index batch, std::byte* input);
  Step compressed_step(Range pulses, Range gates, std::byte* input);
  void name_results(Range maps, Range tested, Range gates, Step& step) const;

  /// Compresses the pulses that were prepared last into these `rows` of each channel.
  void compress(View<Complex64, 3> out, Range rows, const StepMemory& memory, Stream& stream);
  void transform_sweeps(View<const Complex64, 2> sweeps, View<Complex64, 2> out,
                        const StepMemory& memory, Stream& stream) const;
  void correlate_pulses(Index channel, View<Complex64, 2> out, const StepMemory& memory,
                        Stream& stream);
  /// Uploads the rules of the maps whose pulses have all been prepared, and queues their counts.
  void upload_rules(Range maps, const Correlations& correlations, const GateSet& gates,
                    StepQueue& queue);
  [[nodiscard]] MapRules& rules_for(std::span<const char> valid,
                                    const std::shared_ptr<const GateCorrelation>& correlation,
                                    KeptRules& kept) const;
  /// `scales` are those of the map's gates; null if they are all 1.
  void write_rules(Index map, MapRules& rules, Range gates, const float* scales,
                   const RuleFields& fields, std::byte* buffer) const;
  /// Returns the stage of the first channel.
  DopplerStage transform_maps(Range maps, Range gates, const StepMemory& memory,
                              Stream& stream) const;
  void finish_maps(Range maps, Range tested, Range gates, const StepMemory& memory,
                   Stream& stream) const;

  const Periods& periods_;
  const PulseDopplerOptions& options_;
  ThreadPool& pool_;
  StepSizes sizes_;
  Packing input_;
  ResidentFields resident_;
  Field<Index> offsets_;
  Field<int> gate_at_;
  // These are empty unless the pulses are sweeps, whose bins are the offsets.
  Field<float> sweep_window_;
  Field<Complex64> turns_;
  PulseFeed feed_;
  Field<std::byte> rules_;
  Field<float, 2> gate_scales_;

  Datasets datasets_;
  Cfar cfar_;
  std::optional<SweepTables> sweep_tables_;
  std::vector<Complex64> twiddles_;
  std::optional<Reading> code_reading_;  // These two are for codes that differ from pulse to pulse.
  std::optional<HostPulses> codes_;

  // These are of the step that was read last.
  GateTile tile_;
  Range correlated_;
  Correlations correlations_;

  // These are of the step that was prepared last.
  const FedPulses* fed_ = nullptr;
  std::vector<char> valid_;       // For each pulse of its maps so far.
  std::vector<double> energies_;  // The energy of each of those pulses' codes.
  bool shares_rules_ = false;
  bool has_spectra_ = false;
  std::vector<KeptRules> kept_rules_;  // One for each thread.
};

}  // namespace gpuproc::doppler
