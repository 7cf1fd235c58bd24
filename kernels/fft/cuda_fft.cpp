#include <cufft.h>

#include "core/error.hpp"
#include "core/shared_library.hpp"
#include "kernels/fft/fft.hpp"

namespace gpuproc {
namespace {

struct Cufft {
  SharedLibrary library{fmt::format("libcufft.so.{}", CUFFT_VER_MAJOR),
                        "install cuFFT (pip: nvidia-cufft), or pass --device cpu",
                        GPUPROC_CUDA_LIBRARY_DIR};
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GPUPROC_LOAD(name) decltype(::name)* name = library.function<decltype(::name)>(#name)
  GPUPROC_LOAD(cufftCreate);
  GPUPROC_LOAD(cufftDestroy);
  GPUPROC_LOAD(cufftSetAutoAllocation);
  GPUPROC_LOAD(cufftMakePlanMany64);
  GPUPROC_LOAD(cufftSetWorkArea);
  GPUPROC_LOAD(cufftSetStream);
  GPUPROC_LOAD(cufftExecC2C);
#undef GPUPROC_LOAD
};

const Cufft& cufft() {
  static const Cufft loaded;
  return loaded;
}

void check(cufftResult status, const char* action) {
  if (status == CUFFT_SUCCESS) return;
  if (status == CUFFT_ALLOC_FAILED) throw OutOfMemory("out of GPU memory when {}", action);
  throw DeviceError("cuFFT failed with status {} when {}", static_cast<int>(status), action);
}

}  // namespace

CudaFft::CudaFft(Index length, Index most, Index work_bytes) : batch_(most) {
  for (; batch_ >= 1; batch_ /= 2) {
    check(cufft().cufftCreate(&plan_), "planning an FFT");
    long long points = length;
    std::size_t needed = 0;
    cufftResult status = cufft().cufftSetAutoAllocation(plan_, 0);
    if (status == CUFFT_SUCCESS) {
      status = cufft().cufftMakePlanMany64(plan_, 1, &points, nullptr, 1, length, nullptr, 1,
                                           length, CUFFT_C2C, batch_, &needed);
    }
    if (status == CUFFT_SUCCESS && static_cast<Index>(needed) <= work_bytes) return;
    cufft().cufftDestroy(plan_);
    check(status, "planning an FFT");
  }
  throw DeviceError("cuFFT needs more than {} bytes of work area for {} points; try another --nfft",
                    work_bytes, length);
}

CudaFft::~CudaFft() { cufft().cufftDestroy(plan_); }

void CudaFft::transform(Complex64* series, std::byte* work, CUstream_st* stream) const {
  auto* data = reinterpret_cast<cufftComplex*>(series);
  check(cufft().cufftSetStream(plan_, stream), "choosing an FFT's stream");
  check(cufft().cufftSetWorkArea(plan_, work), "choosing an FFT's work area");
  check(cufft().cufftExecC2C(plan_, data, data, CUFFT_FORWARD), "running an FFT");
}

void through_cufft(const Fft& fft, Index count, CUstream_st* stream,
                   std::initializer_list<BatchStep> steps, Index series_each) {
  const Index at_once = fft.cufft->batch() / series_each;
  for (Index i = 0; i < divide_up(count, at_once); ++i) {
    for (const BatchStep& step : steps) {
      if (&step != steps.begin()) fft.cufft->transform(fft.scratch, fft.work, stream);
      step(piece({0, count}, at_once, i));
    }
  }
}

}  // namespace gpuproc
