#pragma once

#include "kernels/compiled/device/plan.hpp"

namespace gpuproc::compiled {

/// Sets x to the DFT of its products with `factors`, and calls midway() during that. For NVRTC, the
/// text that includes this file defines it; see dft_assembly.hpp.
template <Dft D, class Midway>
void dft(Complex64 (&x)[D.points], const Complex64 (&factors)[D.points], const Midway& midway);

template <Dft D>
void dft(Complex64 (&x)[D.points], const Complex64 (&factors)[D.points]) {
  dft<D>(x, factors, [] {});
}

#ifndef __CUDACC_RTC__
template <Dft D, class Midway>
void dft(Complex64 (&x)[D.points], const Complex64 (&factors)[D.points], const Midway& midway) {
  fused::dft_of_products<D.plain, D.zeros>(x, factors);
  midway();
}
#endif

}  // namespace gpuproc::compiled
