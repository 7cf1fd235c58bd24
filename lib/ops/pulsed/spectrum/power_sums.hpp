#pragma once

#include "ops/pulsed/periods/compiled_fft.hpp"

namespace gpuproc {

/// The fastest way that a device has to sum a job's power spectra, and the resident memory for it.
class PowerSums {
 public:
  struct Sizes {
    Index nfft;
    Index code_length;
    Index decimation;
    Index gates;  ///< The most in a batch, as are the pulses and their periods.
    Index pulses;
    Index periods;
    bool weighted;
    bool allow_fused;
    Index points;  ///< The points of all the job's transforms together.
    Index compile_from;
  };

  PowerSums(const Sizes& sizes, const Device& device, Packing& resident);

  /// Makes the plans or kernels. Footprints need none.
  void prepare(Device& device);

  /// For the job's summary: the path, and what it does if there is more to say.
  [[nodiscard]] FftPath path() const;
  [[nodiscard]] std::string method() const;

  /// Adds the batch's powers to `sums`, as SumPowerKernel does.
  void add(const PulseBatch& batch, Index period, double* sums, bool first, std::byte* resident,
           Stream& stream) const;

 private:
  Packing beside_fft_;  ///< Compiled kernels use the memory that cuFFT would.
  FftChoice fft_;
  Field<Complex64> scratch_;
  std::optional<CompiledFft> compiled_;
};

}  // namespace gpuproc
