#pragma once

#include <optional>
#include <string>

#include "core/attributes.hpp"
#include "core/source.hpp"
#include "core/thread_pool.hpp"

namespace gpuproc::polsar {

/// What the values of a real image are.
enum class InputScale { power, amplitude, decibels };

/// What the unit of the image at `path` says, or else its name, or else the name of its `file`.
/// Throws InputError for a scale that cannot be read.
[[nodiscard]] std::optional<InputScale> declared_scale(const std::string& path,
                                                       const Attributes& attributes,
                                                       const std::string& file);

/// The powers of a real image on that `scale`, or of a complex one. With `zero_is_fill`, 0 dB
/// reads as NaN.
[[nodiscard]] SourcePtr powers_of(const SourcePtr& image, InputScale scale, ThreadPool& pool,
                                  bool zero_is_fill = false);

}  // namespace gpuproc::polsar
