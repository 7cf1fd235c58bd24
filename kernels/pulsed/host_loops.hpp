#pragma once

#include "kernels/fft/fft_input.hpp"
#include "kernels/pulsed/batch.hpp"

/// Vectorised loops over one pulse or one series, for the calling thread.
namespace gpuproc {

/// The sum of a * conj(b).
[[nodiscard]] Complex128 inner_product(const Complex64* a, const Complex64* b, Index count);
/// The sum of the squared magnitudes, in double precision.
[[nodiscard]] double energy_of(const Complex64* samples, Index count);
/// The place of the first value with the most power. NaN counts as the most.
[[nodiscard]] Index strongest_of(const Complex64* values, Index count);

void scale_code(Complex64* code, double factor, bool conjugate, Index count);

/// Adds `values` times `factor` to `sums`.
void add_scaled(const Complex64* values, Complex64 factor, Index count, Complex64* sums);

void multiply_series(const Complex64* a, const Complex64* b, Index count, Complex64* products);

void add_powers(const Complex64* bins, Index count, double weight, double* sums);

/// Adds conj(first) * second * weight to `sums`.
void add_cross_products(const Complex64* first, const Complex64* second, Index count, double weight,
                        Complex128* sums);

/// add_blocks is fastest for a multiple of this many gates.
constexpr int kGatesAtOnce = 4;

/// Adds one pulse's decimated products to `blocks`, whose rows are `stride` apart, one a gate.
/// The samples are finite, and the decimation is at most the code's length.
void add_blocks(const PulseBatch& batch, Range gates, Index pulse, Complex64* blocks, Index stride);

/// The decimated products of one gate and pulse, which it may form in `room`.
[[nodiscard]] FftInput product_of(const PulseBatch& batch, Index gate, Index pulse,
                                  Complex64* room);

}  // namespace gpuproc
