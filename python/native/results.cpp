#include "python/native/results.hpp"

#include "device/cpu/cpu_device.hpp"
#include "device/spare_buffers.hpp"
#include "io/memory/array_set.hpp"

namespace gpuproc::python {
namespace {

struct Dropped {
  ThreadPool alone{1};
  std::unique_ptr<Device> cpu = make_cpu_device(alone);
  std::shared_ptr<SpareBuffers> buffers =
      std::make_shared<SpareBuffers>(std::min(cpu->usable_memory() / 16, 2 * kGiB));
};

std::shared_ptr<Dropped> dropped;

}  // namespace

Place place_for_result() {
  if (!dropped) dropped = std::make_shared<Dropped>();
  return place_in_memory({.allocate = [from = dropped](Index bytes) {
    return from->buffers->allocate(bytes, *from->cpu);
  }});
}

void free_dropped_results() { dropped.reset(); }

}  // namespace gpuproc::python
