#pragma once

#include "core/source.hpp"
#include "core/thread_pool.hpp"

/// Sources that show what a writer meant, over sources that show what it stored.
namespace gpuproc {

/// The axes in reverse order. Reads advance by multiples of `band_rows` of the new first axis.
[[nodiscard]] SourcePtr transposed(SourcePtr stored, Index band_rows, ThreadPool& pool);

/// True for real (..., 2), which may be I and Q.
[[nodiscard]] bool ends_in_pairs(const Source& source);

/// Real (..., 2) as complex (...).
[[nodiscard]] SourcePtr pairs_as_complex(const SourcePtr& pairs);

/// Complex (...) as real (..., 2).
[[nodiscard]] SourcePtr complex_as_pairs(const SourcePtr& complex);

/// Throws InputError unless both are real and of one shape.
[[nodiscard]] SourcePtr complex_of_parts(SourcePtr real, SourcePtr imaginary);

/// Octave's `first:step:limit`, a row of `count` values.
[[nodiscard]] SourcePtr range_source(std::string name, double first, double step, double limit,
                                     Index count);

}  // namespace gpuproc
