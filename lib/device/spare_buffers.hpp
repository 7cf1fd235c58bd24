#pragma once

#include "device/device.hpp"

namespace gpuproc {

/// Keeps the memory of results that their caller has dropped for the next job's, since it takes
/// longer to allocate and free than to fill. Safe for several threads.
class SpareBuffers : public std::enable_shared_from_this<SpareBuffers> {
 public:
  /// It keeps up to `most_bytes`.
  explicit SpareBuffers(Index most_bytes) : most_bytes_(most_bytes) {}

  /// The memory may outlive this object.
  [[nodiscard]] std::shared_ptr<void> allocate(Index bytes, Device& device);

 private:
  void free_all();
  void keep(Index bytes, Buffer buffer);

  Index most_bytes_;
  std::mutex mutex_;
  std::multimap<Index, Buffer> by_size_;
  Index bytes_ = 0;
};

}  // namespace gpuproc
