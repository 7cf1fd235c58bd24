#pragma once

#include <array>
#include <string>
#include <vector>

#include "device/device.hpp"

/// Finding and opening GPUs. All of these throw DeviceError, with the reason, if they cannot.
namespace gpuproc {

struct GpuInfo {
  int index = 0;
  std::string name;
  int major = 0;
  int minor = 0;
  int multiprocessors = 0;
  Index free_memory = 0;  ///< 0 if the GPU is too full, or too busy, to be asked.
  Index total_memory = 0;
  int max_threads_per_block = 0;
  std::array<int, 3> max_block{};  ///< x, y, z
  std::array<int, 3> max_grid{};
  Index shared_memory_per_block = 0;
};

/// The number of GPUs, which is at least 1.
[[nodiscard]] int gpu_count();
[[nodiscard]] GpuInfo describe_gpu(int index);
[[nodiscard]] std::unique_ptr<Device> make_cuda_device(int index, ThreadPool& pool);
/// Copies from a GPU into any memory of the host. It makes that GPU the current one of the calling
/// thread.
void copy_from_gpu(int index, void* to, const void* from, Index bytes);

}  // namespace gpuproc
