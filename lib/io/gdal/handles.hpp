#pragma once

#include <atomic>
#include <filesystem>
#include <functional>

#include "io/container.hpp"
#include "io/gdal/library.hpp"

namespace gpuproc::gdal {

/// A GDAL dataset serves one thread at a time, so a file is opened once for each that reads it.
/// Each holds buffers and a descriptor, so only the few that were used last stay open.
class Handles {
 public:
  /// With `one_at_a_time`, threads take turns. GDAL shares the sources of warped VRTs among them.
  Handles(std::filesystem::path path, ContextPtr context, bool one_at_a_time);
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles();

  void use(const std::function<void(GDALDatasetH)>& work);

  /// From now on, GDAL reads only the rows that are asked for of an uncompressed TIFF's strips.
  void read_directly() { is_direct_ = true; }

 private:
  std::filesystem::path path_;
  ContextPtr context_;
  bool one_at_a_time_;
  std::atomic<bool> is_direct_ = false;
};

}  // namespace gpuproc::gdal
