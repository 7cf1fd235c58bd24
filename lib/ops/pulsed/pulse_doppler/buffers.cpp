#include "ops/pulsed/pulse_doppler/buffers.hpp"

#include "kernels/pulse_doppler/surroundings.hpp"
#include "kernels/pulse_doppler/sweeps.hpp"
#include "ops/step_input.hpp"

namespace gpuproc::doppler {
namespace {

/// The room for one map's hits and the records that follow them.
Index hit_slots(const Periods& periods, const PulseDopplerOptions& options, Index gates) {
  const CfarWindow window = options.cfar_window();
  const auto most_apart = [&](Extent reach) {
    return divide_up(gates, reach.rows + 1) * divide_up(*options.nfft, reach.columns + 1);
  };
  // A guard ends at a gate without data.
  const Index guard_gates = periods.has_gate_weights() ? 1 : std::max(window.guard_gates, 1);
  const Index hits = most_apart({guard_gates, std::max(window.guard_lines, 1)});
  if (periods.train().sweep)
    return hits * (1 + PointValuesKernel::slots(periods.train().channel_count()));
  if (!Surroundings::exist(window, *options.nfft)) return hits;
  return hits + most_apart(Surroundings::reach(window)) * Surroundings::slots(window);
}

}  // namespace

StepSizes::StepSizes(const Periods& periods, const PulseDopplerOptions& options, Tiling tiling,
                     const Device& device)
    : compression(periods, device.backend(), !options.no_fused),
      channels(periods.train().channel_count()) {
  // A GPU needs several maps at once to hide its launches; a CPU's should stay in its cache.
  // A clutter fit is a long chain of small launches, which all the step's maps share.
  const bool is_gpu = device.backend() == Backend::cuda;
  const Index in_caches = 2 * kMiB * device.processors();
  const Index slot = (is_gpu ? 20 * kMiB : std::clamp(in_caches, 10 * kMiB, 32 * kMiB)) *
                     std::max<Index>(step_factor(periods.train().echo.source(), device),
                                     is_gpu && periods.cleaning().clutter ? 4 : 1);
  constexpr Index kMostCells = Index{1} << 31;  // See Hit.
  constexpr Index kMostPulses = 16 * kKiB;
  const PulseTrain& train = periods.train();
  // A GPU's step is bound by its upload, and a CPU's by its block.
  const Index stored = std::min<Index>(StoredBox::element_bytes(train.echo), sizeof(Complex64));
  const Index pulse_bytes =
      capped_product(train.windows->samples() * train.echo.channels().size(),
                     device.shares_host_memory() ? Index{sizeof(Complex64)} : stored);
  const Index cell_bytes = Index{sizeof(float)} * (options.keep.cube ? 1 + 2 * channels : 1);
  const Index map_bytes =
      std::max(capped_product(periods.gates(), *options.nfft * cell_bytes),
               capped_product(hit_slots(periods, options, periods.gates()), sizeof(Hit)));
  tested = train.sweep ? periods.gates()
                       : std::min({tiling.depth, periods.gates(), kMostCells / *options.nfft});
  gates = std::min(periods.gates(), tested + 2 * options.halo());
  pulses = std::min(tiling.rows, std::clamp<Index>(slot / pulse_bytes, 1, kMostPulses));
  const Index together = is_gpu ? pulses : in_caches / pulse_bytes;
  maps = std::max<Index>(1, std::min({std::min(pulses, together) / periods.length(),
                                      slot / map_bytes, periods.count()}));
  pulses = std::min(pulses, maps * periods.length());
}

RuleFields::RuleFields(const Periods& periods, const PulseDopplerOptions& options, Index maps,
                       Index gates)
    : twiddles(packing.add<Complex64>(periods.train().sweep || options.lag_gates > 0 ? *options.nfft
                                                                                     : 0)),
      valid_pulses(packing.add<Index>(maps)),
      weights(packing.add<float>(maps, periods.length())),
      shares(packing.add<float>(maps, periods.length())),
      lifts(packing.add<float>(maps, *options.nfft)),
      rules(packing.add<GateRule>(maps, gates)) {}

OutputFields::OutputFields(const Periods& periods, const PulseDopplerOptions& options,
                           const StepSizes& sizes, Range maps, Index gates)
    : valid_pulses(packing.result<Index>(maps)),
      findings(periods.cleaning(), periods.gates(), 1, maps, packing),
      compressed(beside.add<Complex64>(options.keep.compressed ? sizes.channels : 0, sizes.pulses,
                                       sizes.tested)) {
  // The host is given all that lies before the end of the hits.
  const bool is_collected = periods.train().sweep.has_value();
  if (is_collected) power = packing.add<float>(maps.size(), gates, *options.nfft);
  counts = packing.add<std::uint32_t>(2);
  hits = packing.add<Hit>(maps.size() * hit_slots(periods, options, sizes.tested));
  if (!is_collected && options.keep.map)
    power = packing.add<float>(maps.size(), gates, *options.nfft);
  cube = packing.add<Complex64>(options.keep.cube ? sizes.channels : 0, maps.size(), gates,
                                *options.nfft);
}

ResidentFields::ResidentFields(const Periods& periods, const PulseDopplerOptions& options,
                               const StepSizes& sizes, const Device& device)
    : doppler_fft(*options.nfft,
                  !options.no_fused && !options.keep.cube &&
                      std::ranges::count(kFusedDopplerLengths, *options.nfft) > 0,
                  sizes.maps * sizes.gates, sizes.maps * sizes.gates, device, packing),
      compressed(
          packing.add<Complex64>(sizes.channels, sizes.maps * periods.length(), sizes.gates)),
      means(packing.add<Complex64>(options.mti == Mti::mean ? sizes.channels : 0, sizes.maps,
                                   sizes.gates)),
      power(packing.add<float>(options.keep.map || periods.train().sweep ? 0 : sizes.maps,
                               sizes.gates, *options.nfft)) {
  if (const Index length = sizes.compression.fft_length(); length > 0) {
    const Index segments =
        sizes.pulses *
        (periods.train().sweep ? sizes.channels : sizes.compression.most_segments(sizes.gates));
    segment_fft.emplace(length, sizes.compression.is_fused(), segments, segments, device, packing);
    spectra = packing.add<Complex64>(periods.train().has_one_code ? 1 : sizes.pulses,
                                     CpuFft::padded(length));
  }
  // Never touched: it leaves room for the tables that the host keeps of a tile and of a period.
  packing.add<std::byte>(12 * sizes.compression.most_samples(sizes.gates) + 48 * sizes.gates +
                         24 * (periods.length() + *options.nfft));
}

}  // namespace gpuproc::doppler
