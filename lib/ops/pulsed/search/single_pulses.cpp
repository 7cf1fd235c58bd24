#include "ops/pulsed/search/single_pulses.hpp"

#include "ops/launch.hpp"

namespace gpuproc {

std::optional<SinglePulses> SinglePulses::make(const SearchGrid& grid, const Periods& periods,
                                               PulseFeed::Sizes sizes, const Device& device,
                                               Packing& resident) {
  const SearchOptions& options = grid.options;
  if (periods.length() > 1 || options.accelerations->count > 1 || options.accelerations->first != 0)
    return std::nullopt;
  sizes.pulses = sizes.periods;
  std::optional<CompiledFft> compiled;
  const Index points = capped_product(periods.count() * periods.gates(), grid.nfft);
  if (device.backend() == Backend::cuda && !options.no_fused && points >= options.compile_from) {
    compiled = CompiledFft::plan({grid.nfft, grid.blocks, device.shared_memory_per_block(), false,
                                  compiled::Yield::pulse_peaks},
                                 {sizes.pulses, sizes.gates},
                                 grid.blocks < periods.train().code_length, device);
  }
  return SinglePulses(grid, sizes, std::move(compiled), device, resident);
}

SinglePulses::SinglePulses(const SearchGrid& grid, PulseFeed::Sizes sizes,
                           std::optional<CompiledFft> compiled, const Device& device,
                           Packing& resident)
    : grid_(&grid),
      peaks_(resident.add<RowPeak>(sizes.pulses, sizes.gates)),
      fft_(grid.nfft, false, peaks_.size(), peaks_.size(), device, resident),
      compiled_(std::move(compiled)),
      scratch_(resident.add<Complex64>(compiled_ ? compiled_->scratch_values() : 0)) {}

FftPath SinglePulses::plan(Device& device) {
  if (compiled_ && compiled_->prepare(device)) return FftPath::fused;
  compiled_.reset();
  fft_.plan(device);
  return fft_.path();
}

void SinglePulses::find_peaks(const PeriodSteps& steps, const PeakOutputs& outputs,
                              const StepMemory& memory, Stream& stream) const {
  const PulseBatch& batch = steps.batch();
  const BinWindow window = grid_->bins;
  const View<RowPeak, 2> peaks = peaks_.shaped(batch.pulses, batch.gates).in(memory.resident);
  stream.fill(peaks.data, std::byte{0}, peaks.bytes());
  if (compiled_) {
    compiled_->run(batch, scratch_.in(memory.resident),
                   {.peaks = peaks, .first_bin = window.start, .bin_count = window.count}, stream);
  } else {
    launch(stream, PulsePeaksKernel{batch, fft_.in(memory.resident), window, peaks});
  }
  launch(stream,
         WritePulsePeaksKernel{peaks, steps.code_scales(), steps.parts().front().gate_scales,
                               static_cast<int>(grid_->nfft), window,
                               grid_->velocity_per_frequency() / static_cast<double>(grid_->nfft),
                               outputs.power, outputs.velocity, outputs.acceleration, outputs.noise,
                               outputs.pulses});
}

}  // namespace gpuproc
