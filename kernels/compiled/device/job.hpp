#pragma once

#include "kernels/compiled/device/plan.hpp"
#include "kernels/compiled/device/row_peak.hpp"

namespace gpuproc::compiled {

using fused::Constant;

/// Two values that one instruction loads, such as a twiddle root and its fourth power.
struct alignas(16) Pair {
  Complex64 first;
  Complex64 second;
};

struct Tables {
  const Pair* roots;
  /// For the last pass: the conjugate of the chirp's spectrum (ways, radix, pencils), or the
  /// matrix.
  const Complex64* last_pass;
  const Complex64* factors;  ///< (codes_per_pulse, CodeLayout): what each code is multiplied by.
};

enum class Stage { codes, split, rows, join };

/// Where a plan's kernels add the sums of powers, or else the peaks.
struct Results {
  double* sums = nullptr;    ///< (periods, gates, bins), in the FFT's order.
  RowPeak* peaks = nullptr;  ///< (pulses, gates), or (gates); see Yield.
  int first_bin = 0;         ///< A peak is among so many bins from this one on, around the circle.
  int bin_count = 0;
  Offset period = Offset{1} << 62;  ///< The pulses that share their sums.
};

/// What every kernel gets. The products are as in PulseBatch, without decimation.
struct Job {
  const Complex64* samples;
  Offset sample_stride;
  const Offset* gate_offsets;  ///< If null, the gates' samples lie end to end.
  const Complex64* codes;
  Offset code_stride;
  const float* weights;
  Offset weight_stride;
  int gates;
  int pulses;
  Tables tables;
  Complex64* scratch;  ///< (pulses, gates, ways, scratch_stride); or the codes, as they are made.
  Results results;
  Offset peak_stride;  ///< The distance between the peaks of consecutive pulses.
  int first_pulse;     ///< The number of this job's first pulse in the whole batch.
  int slices;  ///< So many sets of `pulses` follow each other, and each has blocks of its own.
  Offset sum_stride;  ///< The distance between the sums of consecutive slices.

  [[nodiscard]] GPUPROC_FUSED Offset start_of(int gate, int length) const {
    return gate_offsets != nullptr ? gate_offsets[gate] : Offset{gate} * length;
  }

  template <const Plan& P>
  [[nodiscard]] GPUPROC_FUSED float weight(int pulse, int gate) const {
    return P.weighted ? weights[pulse * weight_stride + gate] : 1;
  }
};

#ifdef __CUDA_ARCH__
/// Loads a value from memory that no thread writes while the kernel runs.
GPUPROC_FUSED Complex64 load(const Complex64* address) {
  const float2 value = __ldg(reinterpret_cast<const float2*>(address));
  return {value.x, value.y};
}

GPUPROC_FUSED Pair load(const Pair* address) {
  const float4 values = __ldg(reinterpret_cast<const float4*>(address));
  return {{values.x, values.y}, {values.z, values.w}};
}

/// Volatile, or the compiler would keep every twiddle in a register from pulse to pulse.
GPUPROC_FUSED Pair load_roots(const Pair* address) {
  Pair pair;
  asm volatile("ld.global.nc.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(pair.first.re), "=f"(pair.first.im), "=f"(pair.second.re),
                 "=f"(pair.second.im)
               : "l"(address));
  return pair;
}

GPUPROC_FUSED void prefetch(const Complex64* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

GPUPROC_FUSED void add_to(double* sum, float value) { atomicAdd(sum, value); }
GPUPROC_FUSED float larger(float a, float b) { return fmaxf(a, b); }
/// What is computed from this stays where it is written, and takes no registers before.
GPUPROC_FUSED int only_now(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

#define GPUPROC_KEEP_LOOP _Pragma("unroll 1")
#else
template <class Value>
Value load(const Value* address) {
  return *address;
}
inline Pair load_roots(const Pair* address) { return *address; }
inline void prefetch(const Complex64* /*address*/) {}
inline void add_to(double* sum, float value) { *sum += value; }
inline float larger(float a, float b) { return b > a ? b : a; }
inline int only_now(int value) { return value; }
#define GPUPROC_KEEP_LOOP
#endif

template <const Plan& P>
GPUPROC_FUSED void add_power(Complex64 x, float weight, float& sum) {
  sum = P.weighted ? sum + weight * power(x)
                   : fused::multiply_add(x.re, x.re, fused::multiply_add(x.im, x.im, sum));
}

/// x[i] is the sum of the products number place + Span * (i + Radix * fold), for all folds. Both
/// pointers are at `place`, which is below Span.
template <int Samples, int Span, int Radix>
GPUPROC_FUSED void load_products(const Complex64* samples, const Complex64* code, int place,
                                 Complex64 (&x)[Radix]) {
  GPUPROC_UNROLL
  for (int i = 0; i < Radix; ++i) {
    x[i] = {0, 0};
    GPUPROC_UNROLL
    for (int j = i * Span; j < Samples; j += Radix * Span) {
      if (j + Span > Samples && j + place >= Samples) continue;
      const Complex64 a = load(samples + j);
      const Complex64 b = load(code + j);
      x[i] = j == i * Span ? a * b : fused::multiply_add(a, b, x[i]);
    }
  }
}

}  // namespace gpuproc::compiled
