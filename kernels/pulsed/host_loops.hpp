#pragma once

#include "kernels/pulsed/batch.hpp"

/// Vectorised loops over one pulse or one series, for the calling thread.
namespace gpuproc {

[[nodiscard]] bool all_finite(const Complex64* samples, Index count);

/// The sum of the squared magnitudes, in double precision.
[[nodiscard]] double energy_of(const Complex64* samples, Index count);

void apply_window(Complex64* code, const float* window, Index count);
void scale_code(Complex64* code, double factor, bool conjugate, Index count);

void multiply_series(const Complex64* a, const Complex64* b, Index count, Complex64* products);

/// Adds the decimated products of one gate and one pulse to `blocks`.
void add_blocks(const PulseBatch& batch, Index gate, Index pulse, Complex64* blocks);

}  // namespace gpuproc
