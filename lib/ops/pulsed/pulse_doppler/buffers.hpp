#pragma once

#include "ops/fft_choice.hpp"
#include "ops/pulsed/cleaning/findings.hpp"
#include "ops/pulsed/pulse_doppler/compression.hpp"
#include "ops/pulsed/pulse_doppler/doppler_options.hpp"

/// The sizes of a pulse-Doppler step, and where its arrays lie.
namespace gpuproc::doppler {

/// Upper bounds for the steps of one run. The tiling's depth is the gates that a tile tests.
struct StepSizes {
  StepSizes(const Periods& periods, const PulseDopplerOptions& options, Tiling tiling,
            const Device& device);

  Compression compression;
  Index channels;
  Index tested;  ///< The gates of a tile. Sweeps have all in one, as their points are told by the
                 ///< whole map.
  Index gates;   ///< The gates of a tile together with its halo.
  Index pulses;  ///< The pulses that a step compresses: whole periods, or a part of one.
  Index maps;    ///< The maps that are made together.
};

/// What the last stages need to know of each map. It is uploaded in one piece.
struct RuleFields {
  RuleFields(const Periods& periods, const PulseDopplerOptions& options, Index maps, Index gates);

  Packing packing;
  Field<Complex64> twiddles;  ///< Empty unless the complex values around the hits are wanted.
  Field<Index> valid_pulses;
  Field<float, 2> weights;
  Field<float, 2> shares;
  Field<float, 2> lifts;
  Field<GateRule, 2> rules;
};

struct OutputFields {
  /// For the maps of these periods, in a tile of `gates` with its halo.
  OutputFields(const Periods& periods, const PulseDopplerOptions& options, const StepSizes& sizes,
               Range maps, Index gates);

  /// A step for /compressed has the whole buffer to itself.
  [[nodiscard]] Index bytes() const { return std::max(packing.bytes(), beside.bytes()); }

  OutputPacking packing;
  Field<Index> valid_pulses;
  FindingsOutput findings;
  Field<std::uint32_t> counts;  ///< It counts the hits, and then their Surroundings.
  Field<Hit> hits;
  Field<float, 3> power;     ///< Empty unless it is kept, or is that of sweeps.
  Field<Complex64, 4> cube;  ///< (channel, map, gate, line); empty unless it is kept.
  Packing beside;
  Field<Complex64, 3> compressed;  ///< (channel, pulse, gate); empty unless it is kept.
};

struct ResidentFields {
  ResidentFields(const Periods& periods, const PulseDopplerOptions& options, const StepSizes& sizes,
                 const Device& device);

  Packing packing;
  std::optional<FftChoice> segment_fft;
  FftChoice doppler_fft;
  Field<Complex64, 2> spectra;
  Field<Complex64, 3> compressed;  ///< The channel comes first, as in `means`.
  Field<Complex64, 3> means;
  Field<float, 3> power;  ///< Empty if the output has it.
};

}  // namespace gpuproc::doppler
