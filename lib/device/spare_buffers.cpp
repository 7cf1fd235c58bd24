#include "device/spare_buffers.hpp"

namespace gpuproc {

std::shared_ptr<void> SpareBuffers::allocate(Index bytes, Device& device) {
  const auto buffer = std::make_shared<Buffer>();
  {
    const std::scoped_lock lock(mutex_);
    if (auto spare = by_size_.extract(bytes)) {
      *buffer = std::move(spare.mapped());
      bytes_ -= bytes;
    }
  }
  if (*buffer) {
    // The caller's kernels may still be reading the result that it held.
    device.wait_for_all_streams();
  } else {
    free_all();
    *buffer = device.allocate(bytes);
  }
  return {buffer->get(), [bytes, buffer, spares = weak_from_this()](void* /*dropped*/) {
            Buffer own = std::move(*buffer);
            if (const auto kept = spares.lock()) kept->keep(bytes, std::move(own));
          }};
}

void SpareBuffers::keep(Index bytes, Buffer buffer) {
  // In a forked process, the thread that had the lock may be gone.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || bytes_ + bytes > most_bytes_) return;
  bytes_ += bytes;
  by_size_.emplace(bytes, std::move(buffer));
}

void SpareBuffers::free_all() {
  const std::scoped_lock lock(mutex_);
  by_size_.clear();
  bytes_ = 0;
}

}  // namespace gpuproc
