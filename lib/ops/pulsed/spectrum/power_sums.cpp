#include "ops/pulsed/spectrum/power_sums.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "kernels/compiled/cuda_kernels.hpp"
#include "kernels/compiled/plan_text.hpp"
#include "kernels/compiled/planner.hpp"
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
    plan_ = compiled::choose_plan({nfft_, divide_up(sizes.code_length, decimation),
                                   device.shared_memory_per_block(), sizes.weighted});
    if (plan_) {
      schedule_.emplace(*plan_, device.processors(), sizes.pulses, sizes.gates, decimation > 1);
      values = std::max(values, schedule_->scratch_values());
    }
  }
  scratch_ = beside_fft_.add<Complex64>(values);
  if (beside_fft_.bytes() > resident.bytes()) resident = beside_fft_;
}

void PowerSums::prepare(Device& device) {
#if GPUPROC_HAVE_CUDA
  if (plan_) {
    try {
      kernels_ = device.borrow<compiled::Kernels>(
          fmt::format("compiled {} of {}, {}", compiled::spell(*plan_), plan_->samples,
                      plan_->weighted),
          [plan = *plan_] { return std::make_shared<compiled::Kernels>(plan); });
    } catch (const DeviceError& error) {
      const bool built_in = fft_.path() == FftPath::fused;
      log::write(
          built_in ? log::Level::info : log::Level::warning,
          fmt::format("using {}, which is slower, as kernels for {} points cannot be made: {}",
                      built_in ? "the built-in kernel" : "cuFFT", nfft_, error.what()));
    }
  }
#endif
  if (!kernels_) fft_.plan(device);
}

FftPath PowerSums::path() const { return kernels_ ? FftPath::fused : fft_.path(); }

std::string PowerSums::method() const {
  if (plan_ && kernels_) return "compiled: " + compiled::describe(*plan_);
  return fft_.path() == FftPath::cufft ? "library" : "built in";
}

void PowerSums::add(const PulseBatch& batch, double* sums, bool first, std::byte* resident,
                    Stream& stream) const {
  Complex64* scratch = scratch_.in(resident);
#if GPUPROC_HAVE_CUDA
  if (schedule_ && kernels_) {
    if (first) stream.fill(sums, std::byte{0}, batch.gates * nfft_ * Index{sizeof(double)});
    stream.run({.on_cuda = [=, schedule = *schedule_, kernels = kernels_](CUstream_st* handle) {
      schedule.run(batch, kernels->tables(), scratch, sums, kernels->launcher(handle));
    }});
    return;
  }
#endif
  launch(stream, SumPowerKernel{.batch = batch,
                                .fft = fft_.in(resident),
                                .fused_scratch = scratch,
                                .sums = sums,
                                .first = first});
}

}  // namespace gpuproc
