#pragma once

#include <memory>

#include "kernels/common/geometry.hpp"

struct fftwf_plan_s;

namespace gpuproc {

/// A forward transform by FFTW, which any number of threads may run at once.
class CpuFft {
 public:
  /// To `measure` candidate plans takes up to half a second, and may change the last bits.
  CpuFft(Index length, bool measure);
  CpuFft(const CpuFft&) = delete;
  CpuFft& operator=(const CpuFft&) = delete;
  ~CpuFft();

  /// The room for a series that keeps the next one aligned as operator() needs.
  [[nodiscard]] static constexpr Index padded(Index length) { return round_up(length, 16); }

  /// It may overwrite `series`.
  void operator()(Complex64* series, Complex64* bins) const;

 private:
  fftwf_plan_s* plan_;
};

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

enum class FftPath { fftw, cufft, fused };

/// How a kernel transforms its series, and the device memory that it may use for that.
struct Fft {
  FftPath path = FftPath::fftw;
  Index length = 0;
  int workers = 1;  ///< CPU threads that have room in `scratch`.
  std::shared_ptr<const CpuFft> fftw;
  std::shared_ptr<const CudaFft> cufft;
  Complex64* scratch = nullptr;  ///< Two padded series for each worker, or cuFFT's batch.
  std::byte* work = nullptr;     ///< cuFFT's work area.

  [[nodiscard]] Complex64* series_of(int worker) const {
    return scratch + 2 * CpuFft::padded(length) * worker;
  }
  [[nodiscard]] Complex64* bins_of(int worker) const {
    return series_of(worker) + CpuFft::padded(length);
  }
};

}  // namespace gpuproc
