#include "pipeline/computation.hpp"

namespace gpuproc {

Tiling Computation::preferred_tiling(Device& device, Index /*budget*/) const {
  const Index slot_bytes = (device.shares_host_memory() ? 8 : 32) * kMiB;
  const Index rows = largest_fitting(layout().rows, [&](Index count) {
    const Footprint bytes = footprint({count, 1}, device);
    return bytes.input + bytes.output <= slot_bytes;
  });
  return {std::max<Index>(rows, 1), 1};
}

}  // namespace gpuproc
