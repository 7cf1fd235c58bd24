#pragma once

#include "kernels/search/pulse_peaks.hpp"
#include "ops/pulsed/periods/compiled_fft.hpp"
#include "ops/pulsed/search/peak_finder.hpp"

namespace gpuproc {

/// Finds the peaks of all the periods of a step at once, where each is one pulse and there is no
/// acceleration. The products then go straight into the transform.
class SinglePulses {
 public:
  /// Nothing if the grid is of another kind, or if a PeakFinder is the faster.
  [[nodiscard]] static std::optional<SinglePulses> make(const SearchGrid& grid,
                                                        const Periods& periods,
                                                        PulseFeed::Sizes sizes,
                                                        const Device& device, Packing& resident);

  FftPath plan(Device& device);
  /// Searches the step that was prepared last. `outputs` are those of its first period.
  void find_peaks(const PeriodSteps& steps, const PeakOutputs& outputs, const StepMemory& memory,
                  Stream& stream) const;

 private:
  SinglePulses(const SearchGrid& grid, PulseFeed::Sizes sizes, std::optional<CompiledFft> compiled,
               const Device& device, Packing& resident);

  const SearchGrid* grid_;
  Field<RowPeak, 2> peaks_;
  FftChoice fft_;
  std::optional<CompiledFft> compiled_;
  Field<Complex64> scratch_;
};

}  // namespace gpuproc
