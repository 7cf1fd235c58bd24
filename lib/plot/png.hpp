#pragma once

#include <cstdint>
#include <vector>

#include "core/index.hpp"

namespace gpuproc::plot {

/// Encodes pixels of the form 0xRRGGBB, whose rows begin `stride` apart. Throws OutputError.
[[nodiscard]] std::vector<std::byte> png_of(const std::uint32_t* pixels, Extent size, Index stride);

}  // namespace gpuproc::plot
