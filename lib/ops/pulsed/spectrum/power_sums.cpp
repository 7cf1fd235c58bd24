#include "ops/pulsed/spectrum/power_sums.hpp"

#include "kernels/spectrum/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc {

PowerSums::PowerSums(const Sizes& sizes, const Device& device, Packing& resident)
    : beside_fft_(resident),
      fft_(sizes.nfft, false, capped_product(sizes.gates, sizes.pulses),
           sizes.gates * sizes.periods, device, resident) {
  const Index decimation = std::min(sizes.decimation, sizes.code_length);
  if (fft_.path() == FftPath::cufft && sizes.allow_fused && sizes.points >= sizes.compile_from) {
    compiled_ = CompiledFft::plan({sizes.nfft, divide_up(sizes.code_length, decimation),
                                   device.shared_memory_per_block(), sizes.weighted},
                                  {sizes.pulses, sizes.gates}, decimation > 1, device);
  }
  scratch_ = beside_fft_.add<Complex64>(compiled_ ? compiled_->scratch_values() : 0);
  if (beside_fft_.bytes() > resident.bytes()) resident = beside_fft_;
}

void PowerSums::prepare(Device& device) {
  if (compiled_ && compiled_->prepare(device)) return;
  compiled_.reset();
  fft_.plan(device);
}

FftPath PowerSums::path() const { return compiled_ ? FftPath::fused : fft_.path(); }

std::string PowerSums::method() const {
  if (compiled_) return compiled_->description();
  return fft_.path() == FftPath::cufft ? "library" : "built in";
}

void PowerSums::add(const PulseBatch& batch, Index period, double* sums, bool first,
                    std::byte* resident, Stream& stream) const {
  const SumPowerKernel kernel{batch, period, fft_.in(resident), sums, first};
  if (!compiled_) return launch(stream, kernel);
  if (first) {
    stream.fill(sums, std::byte{0},
                kernel.periods() * kernel.sums_of_period() * Index{sizeof(double)});
  }
  compiled_->run(batch, scratch_.in(resident), {.sums = sums, .period = period}, stream);
}

}  // namespace gpuproc
