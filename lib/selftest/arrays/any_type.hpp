#pragma once

#include "selftest/check.hpp"

/// Arrays of any floating type, for the checks of operations that take them all.
namespace gpuproc {

/// Gaussian noise that uses the whole precision of `type`.
[[nodiscard]] SourcePtr random_array(const Shape& shape, ElementType type, Index seed);

[[nodiscard]] std::vector<Exact> exact_values(const Source& source);
/// The values of the output's first dataset.
[[nodiscard]] std::vector<Exact> exact_values(const StrictSink& output);

}  // namespace gpuproc
