#include "pipeline/computation.hpp"

namespace gpuproc {

Tiling Computation::preferred_tiling(Device& device, Index /*budget*/) const {
  constexpr Index kSlotBytes = 8 * kMiB;
  const Index rows = largest_fitting(layout().rows, [&](Index count) {
    const Footprint bytes = footprint({count, 1}, device);
    return bytes.input + bytes.output <= kSlotBytes;
  });
  return {std::max<Index>(rows, 1), 1};
}

}  // namespace gpuproc
