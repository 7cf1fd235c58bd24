#pragma once

#include <optional>

#include "kernels/compiled/planner.hpp"
#include "kernels/compiled/schedule.hpp"
#include "ops/fft_choice.hpp"

namespace gpuproc {
namespace compiled {
class Kernels;
}

/// The kernels that a GPU compiles for one length, to transform a batch's products and reduce them.
class CompiledFft {
 public:
  /// By default, a job with fewer points in all its transforms is not worth compiling for.
  static constexpr Index kFewestPoints = Index{1} << 24;

  /// Plans for batches of up to `batch` pulses and gates. Returns nothing if there is no plan.
  [[nodiscard]] static std::optional<CompiledFft> plan(const compiled::Request& request,
                                                       Extent batch, bool decimated,
                                                       const Device& device);

  [[nodiscard]] Index scratch_values() const { return schedule_.scratch_values(); }
  [[nodiscard]] std::string description() const;

  /// Compiles or loads the kernels. If that fails, it warns that cuFFT is used, and returns false.
  [[nodiscard]] bool prepare(Device& device);
  void run(const PulseBatch& batch, Complex64* scratch, const compiled::Results& results,
           Stream& stream) const;

 private:
  CompiledFft(const compiled::Plan& plan, const compiled::Schedule& schedule)
      : plan_(plan), schedule_(schedule) {}

  compiled::Plan plan_;
  compiled::Schedule schedule_;
  std::shared_ptr<const compiled::Kernels> kernels_;
};

}  // namespace gpuproc
