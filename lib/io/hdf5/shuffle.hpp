#pragma once

#include <cstddef>

#include "core/index.hpp"

/// HDF5's shuffle filter: byte b of every element goes to plane b. Planes lie `plane` bytes apart.
namespace gpuproc {

void shuffle(const std::byte* elements, Index count, Index size, std::byte* planes, Index plane);
void unshuffle(const std::byte* planes, Index plane, Index count, Index size, std::byte* elements);

}  // namespace gpuproc
