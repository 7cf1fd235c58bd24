#include "ops/pulsed/periods/compiled_fft.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "kernels/compiled/cuda_kernels.hpp"
#include "kernels/compiled/plan_text.hpp"

namespace gpuproc {

std::optional<CompiledFft> CompiledFft::plan(const compiled::Request& request, Extent batch,
                                             bool decimated, const Device& device) {
  const std::optional<compiled::Plan> chosen = compiled::choose_plan(request);
  if (!chosen) return std::nullopt;
  return CompiledFft(*chosen, {*chosen, device.processors(), batch.rows, batch.columns, decimated});
}

std::string CompiledFft::description() const { return "compiled: " + compiled::describe(plan_); }

#if GPUPROC_HAVE_CUDA
bool CompiledFft::prepare(Device& device) {
  try {
    kernels_ = device.borrow<compiled::Kernels>(
        fmt::format("compiled {} of {}, {} {}", compiled::spell(plan_), plan_.samples,
                    plan_.weighted, static_cast<int>(plan_.yield)),
        [this] { return std::make_shared<compiled::Kernels>(plan_); });
  } catch (const DeviceError& error) {
    log::warning("using cuFFT, which is slower, as kernels for {} points cannot be made: {}",
                 plan_.bins, error.what());
  }
  return kernels_ != nullptr;
}

void CompiledFft::run(const PulseBatch& batch, Complex64* scratch, const compiled::Results& results,
                      Stream& stream) const {
  stream.run({.on_cuda = [=, schedule = schedule_, kernels = kernels_](CUstream_st* handle) {
    schedule.run(batch, kernels->tables(), scratch, results, kernels->launcher(handle));
  }});
}
#else
// NOLINTBEGIN(readability-convert-member-functions-to-static)
bool CompiledFft::prepare(Device& /*device*/) { return false; }
void CompiledFft::run(const PulseBatch& /*batch*/, Complex64* /*scratch*/,
                      const compiled::Results& /*results*/, Stream& /*stream*/) const {}
// NOLINTEND(readability-convert-member-functions-to-static)
#endif

}  // namespace gpuproc
