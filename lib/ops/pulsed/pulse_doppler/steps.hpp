#pragma once

#include "ops/pulsed/pulse_doppler/buffers.hpp"
#include "ops/pulsed/pulse_doppler/map_rules.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"
#include "ops/pulsed/pulse_doppler/pulse_reader.hpp"

namespace gpuproc::doppler {

/// The steps of one run. A chunk first makes its maps, a tile of gates at a time: one or more steps
/// compress the tile's pulses, and the last of them transforms and tests it. If /compressed is
/// kept, the chunk's own pulses are then compressed once more, straight into the output.
class Steps {
 public:
  /// The places of /power and /compressed in the layout, where they are kept.
  struct Datasets {
    Index power = 0;
    Index compressed = 0;
  };

  /// It refers to `periods` and `options`, and must outlive its steps.
  Steps(const Periods& periods, const PulseDopplerOptions& options, Datasets datasets,
        Tiling tiling, Device& device, std::shared_ptr<DetectedCells> found);

  [[nodiscard]] Step read(Range rows, Index index, std::byte* input);
  [[nodiscard]] Attributes summary() const;

 private:
  using Launch = std::function<void(const StepMemory&, Stream&)>;

  /// Reads `pulses` for the `gates`, and returns what compresses them into the place `to` of the
  /// output buffer, or else of the resident memory.
  Step compress(Range pulses, Range gates, bool restart, bool into_output, Field<Complex64> to,
                std::byte* input);
  Step map_step(Range maps, Range tested, Index batch, std::byte* input);
  Step compressed_step(Range pulses, Range gates, std::byte* input);
  /// Writes what the last stages need to know of the maps. True if they all share their rules.
  bool write_rules(Range maps, std::byte* input);
  [[nodiscard]] Launch finish_maps(Range maps, Range tested, bool shared_rules) const;
  void name_results(Range maps, Range tested, Step& step) const;

  const Periods& periods_;
  const PulseDopplerOptions& options_;
  Datasets datasets_;
  StepSizes sizes_;
  InputFields input_;
  ResidentFields resident_;
  std::shared_ptr<DetectedCells> found_;
  PulseReader reader_;
  GateCorrelation correlation_;
  GateTile tile_;
  bool has_spectra_ = false;
  std::optional<MapRules> full_rules_;  // For a whole period of valid pulses.
  std::optional<MapRules> other_rules_;
  std::vector<char> other_pulses_;
};

}  // namespace gpuproc::doppler
