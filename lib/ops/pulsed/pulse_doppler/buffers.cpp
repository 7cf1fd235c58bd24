#include "ops/pulsed/pulse_doppler/buffers.hpp"

#include "ops/pulsed/pulse_doppler/pulse_reader.hpp"

namespace gpuproc::doppler {
namespace {

Index code_count(const Periods& periods, const StepSizes& sizes) {
  return PulseReader::has_one_code(periods.train()) ? 1 : sizes.pulses;
}

Index product(Index a, Index b, Index c) { return capped_product(capped_product(a, b), c); }

}  // namespace

StepSizes::StepSizes(const Periods& periods, const PulseDopplerOptions& options, Tiling tiling,
                     const Device& device)
    : compression(periods, device.backend(), !options.no_fused) {
  // A GPU needs several maps at once to hide its launches; a CPU's should stay in its cache.
  const Index slot = device.backend() == Backend::cuda ? 20 * kMiB : 10 * kMiB;
  constexpr Index kMostCells = Index{1} << 31;  // See Hit.
  constexpr Index kMostPulses = 16 * kKiB;
  const Index pulse_bytes =
      capped_product(periods.all_windows()->samples(), PulseReader::sample_bytes(periods));
  const Index map_bytes = product(periods.gates(), *options.nfft, sizeof(float));
  tested = std::min({tiling.depth, periods.gates(), kMostCells / *options.nfft});
  gates = std::min(periods.gates(), tested + 2 * options.halo());
  pulses = std::min(tiling.rows, std::clamp<Index>(slot / pulse_bytes, 1, kMostPulses));
  maps =
      std::max<Index>(1, std::min({pulses / periods.length(), slot / map_bytes, periods.count()}));
  pulses = std::min(pulses, maps * periods.length());
}

InputFields::InputFields(const Periods& periods, const PulseDopplerOptions& options,
                         const StepSizes& sizes)
    : offsets(packing.add<Index>(sizes.gates)),
      gate_at(packing.add<int>(sizes.compression.most_samples(sizes.gates))),
      codes(packing.add<Complex64>(
          capped_product(code_count(periods, sizes), periods.train().code_length))),
      valid_pulses(packing.add<Index>(sizes.maps)),
      levels(packing.add<float>(2 * sizes.maps)),
      weights(packing.add<float>(sizes.maps * periods.length())),
      shares(packing.add<float>(sizes.maps * periods.length())),
      lifts(packing.add<float>(sizes.maps * *options.nfft)),
      rules(packing.add<GateRule>(sizes.maps * sizes.gates)),
      samples(
          packing.add<std::byte>(product(sizes.pulses, sizes.compression.most_samples(sizes.gates),
                                         PulseReader::sample_bytes(periods)))) {
  if (!has_gate_weights(periods.train())) return;
  gate_weights = packing.add<float>(sizes.pulses * sizes.gates);
  gate_scales = packing.add<float>(sizes.gates);
  gate_pulses = packing.add<Index>(sizes.gates);
}

OutputFields::OutputFields(const Periods& periods, const PulseDopplerOptions& options,
                           const StepSizes& sizes, Range maps)
    : valid_pulses(packing.add<Index>(maps.size())),
      findings(periods.train(), 1, maps, packing),
      hit_count(packing.add<std::uint32_t>(1)),
      hits(
          packing.add<Hit>(maps.size() * divide_up(sizes.tested, 2) * divide_up(*options.nfft, 2))),
      hits_end(packing.bytes()),
      power(packing.add<float>(options.keep.map ? product(maps.size(), sizes.gates, *options.nfft)
                                                : 0)),
      compressed_bytes(
          options.keep.compressed ? product(sizes.pulses, sizes.tested, sizeof(Complex64)) : 0) {}

ResidentFields::ResidentFields(const Periods& periods, const PulseDopplerOptions& options,
                               const StepSizes& sizes, const Device& device)
    : doppler_fft(*options.nfft,
                  !options.no_fused && std::ranges::count(kFusedDopplerLengths, *options.nfft) > 0,
                  sizes.maps * sizes.gates, sizes.maps * sizes.gates, device, packing),
      compressed(packing.add<Complex64>(product(sizes.maps, periods.length(), sizes.gates))),
      means(packing.add<Complex64>(options.mti == Mti::mean ? sizes.maps * sizes.gates : 0)),
      power(packing.add<float>(
          options.keep.map ? 0 : product(sizes.maps, sizes.gates, *options.nfft))) {
  if (const Index length = sizes.compression.fft_length(); length > 0) {
    const Index segments = sizes.pulses * sizes.compression.most_segments(sizes.gates);
    segment_fft.emplace(length, sizes.compression.is_fused(), segments, segments, device, packing);
    spectra =
        packing.add<Complex64>(capped_product(code_count(periods, sizes), CpuFft::padded(length)));
  }
  // Never touched: it leaves room for the tables that the reader keeps of a tile and of a period.
  packing.add<std::byte>(12 * sizes.compression.most_samples(sizes.gates) + 48 * sizes.gates +
                         24 * (periods.length() + *options.nfft) +
                         sizes.maps *
                             GateTally::bytes_for(periods.train(), sizes.gates, periods.length()));
}

}  // namespace gpuproc::doppler
