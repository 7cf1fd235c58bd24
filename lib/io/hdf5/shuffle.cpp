#include "io/hdf5/shuffle.hpp"

#include "core/vectorise.hpp"

namespace gpuproc {
namespace {

template <Index kSize>
GPUPROC_VECTORISED void scatter(const std::byte* __restrict elements, Index count,
                                std::byte* __restrict planes, Index plane) {
#ifndef __clang__
#pragma GCC ivdep  // The planes do not overlap.
#endif
  for (Index i = 0; i < count; ++i) {
    for (Index b = 0; b < kSize; ++b) planes[b * plane + i] = elements[i * kSize + b];
  }
}

template <Index kSize>
GPUPROC_VECTORISED void gather(const std::byte* __restrict planes, Index plane, Index count,
                               std::byte* __restrict elements) {
  for (Index i = 0; i < count; ++i) {
    for (Index b = 0; b < kSize; ++b) elements[i * kSize + b] = planes[b * plane + i];
  }
}

}  // namespace

void shuffle(const std::byte* elements, Index count, Index size, std::byte* planes, Index plane) {
  if (size == 4) return scatter<4>(elements, count, planes, plane);
  if (size == 8) return scatter<8>(elements, count, planes, plane);
  for (Index b = 0; b < size; ++b) {
    for (Index i = 0; i < count; ++i) planes[b * plane + i] = elements[i * size + b];
  }
}

void unshuffle(const std::byte* planes, Index plane, Index count, Index size, std::byte* elements) {
  if (size == 2) return gather<2>(planes, plane, count, elements);
  if (size == 4) return gather<4>(planes, plane, count, elements);
  if (size == 8) return gather<8>(planes, plane, count, elements);
  if (size == 16) return gather<16>(planes, plane, count, elements);
  for (Index b = 0; b < size; ++b) {
    for (Index i = 0; i < count; ++i) elements[i * size + b] = planes[b * plane + i];
  }
}

}  // namespace gpuproc
