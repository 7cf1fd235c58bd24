#pragma once

#include "core/packing.hpp"
#include "device/device.hpp"
#include "kernels/fft/fft.hpp"

namespace gpuproc {

constexpr Index kLongestFft = Index{1} << 28;

/// Throws UsageError if `nfft` is past the limit, or shorter than the `needed` points.
void require_fft_length(Index nfft, Index needed);

[[nodiscard]] std::string to_string(FftPath path);

/// The way that a device takes transforms of one length, and the resident memory for it.
class FftChoice {
 public:
  /// A kernel has at most `series` transforms to do, on at most `workers` CPU threads. If
  /// `is_fused`, its GPU version has a transform of its own for this length. It needs so many
  /// series `together` in a batch.
  FftChoice(Index length, bool is_fused, Index series, Index workers, const Device& device,
            Packing& resident, Index together = 1);

  [[nodiscard]] FftPath path() const { return fft_.path; }
  [[nodiscard]] int workers() const { return fft_.workers; }
  /// Gets the plan and its tables. Footprints need none.
  void plan(Device& device);
  [[nodiscard]] Fft in(std::byte* resident) const;

 private:
  Fft fft_;
  Index batch_ = 0;
  Index work_bytes_ = 0;
  Field<Complex64> scratch_;
  Field<std::byte> work_;
};

}  // namespace gpuproc
