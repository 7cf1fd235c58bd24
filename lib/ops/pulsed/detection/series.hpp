#pragma once

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "core/complex.hpp"
#include "core/index.hpp"

/// Detection works on the host, on the undecimated samples of one period. Times and delays count
/// samples, and frequencies are turns a sample. This file has its loops over one series.
namespace gpuproc::detect {

[[nodiscard]] constexpr double real(Index count) { return static_cast<double>(count); }

/// exp(2 pi i turns)
[[nodiscard]] Complex128 turned(double turns);

/// convolve() writes a multiple of this many sums.
constexpr Index kConvolvedAtOnce = 32;

/// Sets sums[i] to the sum over k of taps[k] * values[i - k]. All those values must exist.
void convolve(const Complex64* values, std::span<const Complex64> taps, std::span<Complex64> sums);

/// Adds inner_product(samples + i, code, count) to each sums[i].
void add_correlations(const Complex64* samples, const Complex64* code, Index count,
                      std::span<Complex128> sums);

/// The series that lies this `share` of the way from `first` to `second`.
void blend(const Complex64* first, const Complex64* second, float share, Index count,
           Complex64* out);

/// A length of at least `least` that transforms quickly. There are few, so that plans serve again.
[[nodiscard]] Index transform_length(Index least);

/// A chirp's phases at consecutive samples. It keeps the last, which the next pulse often shares.
class PhaseRamp {
 public:
  /// exp(2 pi i (frequency - chirp * t) * t) for `count` times from `first` on.
  [[nodiscard]] const Complex64* of(double frequency, double chirp, double first, Index count);

 private:
  std::array<double, 4> arguments_{NAN};
  std::vector<Complex64> phases_;
};

}  // namespace gpuproc::detect
