#pragma once

#include <vector>

#include "kernels/pulsed/batch.hpp"

/// Vectorised loops over one pulse or one series, for the calling thread.
namespace gpuproc {

[[nodiscard]] inline Complex128 widened(Complex64 z) { return {z.re, z.im}; }
[[nodiscard]] inline Complex64 narrowed(Complex128 z) {
  return {static_cast<float>(z.re), static_cast<float>(z.im)};
}

[[nodiscard]] bool all_finite(const Complex64* samples, Index count);

void zero_non_finite(Complex64* samples, Index count);

[[nodiscard]] bool all_zero(const Complex64* samples, Index count);
/// The sum of a * conj(b).
[[nodiscard]] Complex128 inner_product(const Complex64* a, const Complex64* b, Index count);
/// The sum of the squared magnitudes, in double precision.
[[nodiscard]] double energy_of(const Complex64* samples, Index count);

[[nodiscard]] Complex128 sum_of(const Complex64* samples, Index count);

/// The energy of any stretch of some samples, from a running sum. It refers to the samples.
class RunningPower {
 public:
  RunningPower(const Complex64* samples, Index count);
  [[nodiscard]] double sum(Range stretch) const {
    return up_to(stretch.end) - up_to(stretch.begin);
  }

 private:
  [[nodiscard]] double up_to(Index end) const;

  const Complex64* samples_;
  std::vector<double>
      before_;  // Each block of samples; a sum for every sample would not vectorise.
};

void subtract_offset(Complex64* samples, Complex64 offset, Index count);
void apply_window(Complex64* code, const float* window, Index count);
void scale_code(Complex64* code, double factor, bool conjugate, Index count);

void multiply_series(const Complex64* a, const Complex64* b, Index count, Complex64* products);

/// add_blocks is fastest for a multiple of this many gates.
constexpr int kGatesAtOnce = 4;

/// Adds one pulse's decimated products to `blocks`, whose rows are `stride` apart, one a gate.
/// The samples are finite, and the decimation is at most the code's length.
void add_blocks(const PulseBatch& batch, Range gates, Index pulse, Complex64* blocks, Index stride);

}  // namespace gpuproc
