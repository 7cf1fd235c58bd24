#pragma once

#include <cstddef>

#include "core/index.hpp"

namespace gpuproc {

/// Copies bytes that this CPU will not read soon, and leaves them out of its caches.
void copy_past_caches(std::byte* to, const std::byte* from, Index bytes);

/// While it lives, it marks memory that is filled for a GPU. A GPU takes bytes from a core's cache
/// at half the speed at which it takes them from memory.
class UploadArea {
 public:
  UploadArea(const std::byte* start, Index bytes);
  UploadArea(const UploadArea&) = delete;
  UploadArea& operator=(const UploadArea&) = delete;
  ~UploadArea();

  /// Only speed may depend on this, since it says no while another thread marks an area.
  [[nodiscard]] static bool any_holds(const std::byte* place);

 private:
  const std::byte* end_;
};

}  // namespace gpuproc
