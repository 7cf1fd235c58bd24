#pragma once

#include <functional>
#include <memory>

#include "kernels/common/geometry.hpp"
#include "kernels/fft/cpu_fft.hpp"

namespace gpuproc {

/// Forward transforms in place by cuFFT, of batch() series at a time, on the current GPU.
class CudaFft {
 public:
  /// Takes fewer than `most` series at a time if their work area would exceed `work_bytes`.
  CudaFft(Index length, Index most, Index work_bytes);
  CudaFft(const CudaFft&) = delete;
  CudaFft& operator=(const CudaFft&) = delete;
  ~CudaFft();

  [[nodiscard]] Index batch() const { return batch_; }
  void transform(Complex64* series, std::byte* work, CUstream_st* stream) const;

 private:
  int plan_ = 0;
  Index batch_;
};

/// A fused kernel has a transform of its own, and keeps the series in shared memory.
enum class FftPath { cpu, cufft, fused };

/// How a kernel transforms its series, and the device memory that it may use for that.
struct Fft {
  FftPath path = FftPath::cpu;
  Index length = 0;
  int workers = 1;  ///< CPU threads that have room in `scratch`.
  std::shared_ptr<const CpuFft> cpu;
  std::shared_ptr<const CudaFft> cufft;
  /// Scratch memory for each CPU worker in turn, or for cuFFT's batch.
  Complex64* scratch = nullptr;
  std::byte* work = nullptr;  ///< cuFFT's work area.

  [[nodiscard]] Complex64* scratch_of(int worker) const {
    return scratch + cpu->scratch() * worker;
  }
};

/// Queues a kernel on those items that are now in cuFFT's batch.
using BatchStep = std::function<void(Range items)>;

/// Takes `count` items of `series_each` series through cuFFT's batch, as many at a time as it
/// holds. The first step fills fft.scratch, and a transform comes before each of the others.
void through_cufft(const Fft& fft, Index count, CUstream_st* stream,
                   std::initializer_list<BatchStep> steps, Index series_each = 1);

}  // namespace gpuproc
