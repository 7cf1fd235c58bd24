#pragma once

#include "ops/pulsed/cleaning/findings.hpp"
#include "ops/pulsed/feed/fft_choice.hpp"
#include "ops/pulsed/pulse_doppler/compression.hpp"
#include "ops/pulsed/pulse_doppler/doppler_options.hpp"

/// The sizes of a pulse-Doppler step, and where its arrays lie.
namespace gpuproc::doppler {

/// Upper bounds for the steps of one run. The tiling's depth is the gates that a tile tests.
struct StepSizes {
  StepSizes(const Periods& periods, const PulseDopplerOptions& options, Tiling tiling,
            const Device& device);

  Compression compression;
  Index tested;  ///< The gates of a tile,
  Index gates;   ///< and those with its halo.
  Index pulses;  ///< That a step compresses: whole periods, or a part of one.
  Index maps;    ///< That are made together.
};

struct InputFields {
  InputFields(const Periods& periods, const PulseDopplerOptions& options, const StepSizes& sizes);

  Packing packing;
  Field<Index> offsets;
  Field<int> gate_at;
  Field<Complex64> codes;
  // For each map.
  Field<Index> valid_pulses;
  Field<float> levels;  ///< Two: see Findings.
  Field<float> weights;
  Field<float> shares;
  Field<float> lifts;
  Field<GateRule> rules;
  Field<std::byte> samples;
  // These stay on the host.
  Field<float> gate_weights;
  Field<float> gate_scales;
  Field<Index> gate_pulses;
};

struct OutputFields {
  /// For the maps of these periods.
  OutputFields(const Periods& periods, const PulseDopplerOptions& options, const StepSizes& sizes,
               Range maps);

  /// A step for /compressed has the whole buffer to itself.
  [[nodiscard]] Index bytes() const { return std::max(packing.bytes(), compressed_bytes); }

  Packing packing;
  Field<Index> valid_pulses;
  FindingsOutput findings;
  Field<std::uint32_t> hit_count;
  Field<Hit> hits;
  Index hits_end;
  Field<float> power;  ///< If it is kept.
  Index compressed_bytes;
};

struct ResidentFields {
  ResidentFields(const Periods& periods, const PulseDopplerOptions& options, const StepSizes& sizes,
                 const Device& device);

  Packing packing;
  std::optional<FftChoice> segment_fft;
  FftChoice doppler_fft;
  Field<Complex64> spectra;
  Field<Complex64> compressed;
  Field<Complex64> means;
  Field<float> power;  ///< Unless it is kept.
};

}  // namespace gpuproc::doppler
