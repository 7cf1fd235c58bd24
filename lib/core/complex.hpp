#pragma once

#ifdef __CUDACC__
#define GPUPROC_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define GPUPROC_HOST_DEVICE inline __attribute__((always_inline))
#endif

namespace gpuproc {

/// std::complex checks every product for NaN, which costs a factor of five and stops the
/// vectoriser. The alignment lets a GPU load a value in one instruction.
template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real re;
  Real im;
};

using Complex64 = Complex<float>;
using Complex128 = Complex<double>;

template <class Real>
GPUPROC_HOST_DEVICE constexpr Complex<Real> operator+(Complex<Real> a, Complex<Real> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class Real>
GPUPROC_HOST_DEVICE constexpr Complex<Real> operator-(Complex<Real> a, Complex<Real> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class Real>
GPUPROC_HOST_DEVICE constexpr Complex<Real> operator*(Complex<Real> a, Complex<Real> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class Real>
GPUPROC_HOST_DEVICE constexpr Complex<Real> operator*(Complex<Real> a, Real factor) {
  return {a.re * factor, a.im * factor};
}

template <class Real>
GPUPROC_HOST_DEVICE constexpr Complex<Real> conj(Complex<Real> a) {
  return {a.re, -a.im};
}

GPUPROC_HOST_DEVICE constexpr Complex128 widened(Complex64 z) { return {z.re, z.im}; }

GPUPROC_HOST_DEVICE constexpr Complex64 narrowed(Complex128 z) {
  return {static_cast<float>(z.re), static_cast<float>(z.im)};
}

/// The squared magnitude.
template <class Real>
GPUPROC_HOST_DEVICE constexpr Real power(Complex<Real> a) {
  return a.re * a.re + a.im * a.im;
}

}  // namespace gpuproc
