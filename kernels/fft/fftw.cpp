#include <fftw3.h>

#include <mutex>

#include "core/error.hpp"
#include "core/forks.hpp"
#include "kernels/fft/constants.hpp"
#include "kernels/fft/fft.hpp"

namespace gpuproc {
namespace {

/// Of FFTW's functions, only those that run a plan are safe in threads.
std::mutex planner_mutex;
[[maybe_unused]] const bool planner_mutex_survives_forks = keep_free_across_forks(planner_mutex);

/// A series and its bins, aligned as every plan expects.
auto aligned_arrays(Index length) {
  std::unique_ptr<fftwf_complex, void (*)(void*)> arrays(
      fftwf_alloc_complex(2 * CpuFft::padded(length)), fftwf_free);
  if (!arrays) throw OutOfMemory("out of memory when planning an FFT of {} points", length);
  return arrays;
}

}  // namespace

CpuFft::CpuFft(Index length, bool measure) {
  const std::scoped_lock lock(planner_mutex);
  // Unless it measures, the planner looks only at their alignment, and touches no page.
  const auto arrays = aligned_arrays(length);
  fftwf_set_timelimit(0.5);
  plan_ = fftwf_plan_dft_1d(static_cast<int>(length), arrays.get(), arrays.get() + padded(length),
                            FFTW_FORWARD,
                            (measure ? FFTW_MEASURE : FFTW_ESTIMATE) | FFTW_DESTROY_INPUT);
  if (plan_ == nullptr) throw InternalError("FFTW has no plan for {} points", length);
}

CpuFft::~CpuFft() {
  const std::scoped_lock lock(planner_mutex);
  fftwf_destroy_plan(plan_);
}

void CpuFft::operator()(Complex64* series, Complex64* bins) const {
  fftwf_execute_dft(plan_, reinterpret_cast<fftwf_complex*>(series),
                    reinterpret_cast<fftwf_complex*>(bins));
}

std::vector<Complex64> transform_once(const std::vector<Complex64>& series) {
  const Index length = length_of(series);
  const auto arrays = aligned_arrays(length);
  auto* copy = reinterpret_cast<Complex64*>(arrays.get());
  Complex64* bins = copy + CpuFft::padded(length);
  std::copy(series.begin(), series.end(), copy);
  CpuFft(length, false)(copy, bins);
  return {bins, bins + length};
}

}  // namespace gpuproc
