#include "ops/pulsed/spectrum/power_sums.hpp"

#include "kernels/fused/fused.hpp"
#include "kernels/spectrum/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc {

namespace {

bool is_worth_compiling(const PowerSums::Sizes& sizes, FftPath otherwise) {
  if (!sizes.allow_fused || otherwise == FftPath::cpu) return false;
  if (otherwise == FftPath::cufft) return sizes.points >= sizes.compile_from;
  // A built-in kernel needs no start, and decimation takes most of its time.
  constexpr Index kLater = 8;
  constexpr Index kNearlyAsFastBuiltIn = 25000;
  return sizes.points / kLater >= sizes.compile_from && sizes.decimation == 1 &&
         sizes.nfft != kNearlyAsFastBuiltIn;
}

}  // namespace

PowerSums::PowerSums(const Sizes& sizes, const Device& device, Packing& resident)
    : nfft_(sizes.nfft),
      beside_fft_(resident),
      fft_(nfft_, sizes.allow_fused, capped_product(sizes.gates, sizes.pulses), sizes.gates, device,
           resident) {
  const Index decimation = std::min(sizes.decimation, sizes.code_length);
  Index values = 0;
  if (fft_.path() == FftPath::fused) {
    values = fused_spectrum_scratch(sizes.pulses, sizes.gates, sizes.code_length, decimation);
  }
  if (is_worth_compiling(sizes, fft_.path())) {
    compiled_ = CompiledFft::plan({nfft_, divide_up(sizes.code_length, decimation),
                                   device.shared_memory_per_block(), sizes.weighted},
                                  {sizes.pulses, sizes.gates}, decimation > 1, device);
    if (compiled_) values = std::max(values, compiled_->scratch_values());
  }
  scratch_ = beside_fft_.add<Complex64>(values);
  if (beside_fft_.bytes() > resident.bytes()) resident = beside_fft_;
}

void PowerSums::prepare(Device& device) {
  if (compiled_ && compiled_->prepare(device, fft_.path())) return;
  compiled_.reset();
  fft_.plan(device);
}

FftPath PowerSums::path() const { return compiled_ ? FftPath::fused : fft_.path(); }

std::string PowerSums::method() const {
  if (compiled_) return compiled_->description();
  return fft_.path() == FftPath::cufft ? "library" : "built in";
}

void PowerSums::add(const PulseBatch& batch, double* sums, bool first, std::byte* resident,
                    Stream& stream) const {
  Complex64* scratch = scratch_.in(resident);
  if (compiled_) {
    if (first) stream.fill(sums, std::byte{0}, batch.gates * nfft_ * Index{sizeof(double)});
    return compiled_->run(batch, scratch, {.sums = sums}, stream);
  }
  launch(stream, SumPowerKernel{.batch = batch,
                                .fft = fft_.in(resident),
                                .fused_scratch = scratch,
                                .sums = sums,
                                .first = first});
}

}  // namespace gpuproc
