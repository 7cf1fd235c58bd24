#pragma once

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
  void operator()(Complex64* series, std::byte* work, CUstream_st* stream) const;

 private:
  int plan_ = 0;
  Index batch_;
};

enum class FftPath { cpu, cufft, fused };

/// How a kernel transforms its series, and the device memory that it may use for that.
struct Fft {
  FftPath path = FftPath::cpu;
  Index length = 0;
  int workers = 1;  ///< CPU threads that have room in `scratch`.
  std::shared_ptr<const CpuFft> cpu;
  std::shared_ptr<const CudaFft> cufft;
  Complex64* scratch = nullptr;  ///< That of each worker, or cuFFT's batch.
  std::byte* work = nullptr;     ///< cuFFT's work area.

  [[nodiscard]] Complex64* scratch_of(int worker) const {
    return scratch + cpu->scratch() * worker;
  }
};

}  // namespace gpuproc
