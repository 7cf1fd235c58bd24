#include "device/cuda/status.hpp"
#include "device/gpus.hpp"

namespace gpuproc {

int gpu_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw DeviceError("no NVIDIA driver found");
  if (status == cudaErrorInsufficientDriver) {
    throw DeviceError("the NVIDIA driver supports CUDA {}.{}, but this build needs CUDA {}",
                      driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
  }
  throw DeviceError("no GPU found: {}", cudaGetErrorString(status));
}

GpuInfo describe_gpu(int index) {
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, index), "describing the GPU");
  std::size_t free = 0;
  std::size_t total = 0;
  if (cudaSetDevice(index) != cudaSuccess || cudaMemGetInfo(&free, &total) != cudaSuccess) {
    cudaGetLastError();
  }
  return {.index = index,
          .name = gpu.name,
          .major = gpu.major,
          .minor = gpu.minor,
          .multiprocessors = gpu.multiProcessorCount,
          .free_memory = static_cast<Index>(free),
          .total_memory = static_cast<Index>(gpu.totalGlobalMem),
          .max_threads_per_block = gpu.maxThreadsPerBlock,
          .max_block = std::to_array(gpu.maxThreadsDim),
          .max_grid = std::to_array(gpu.maxGridSize),
          .shared_memory_per_block = static_cast<Index>(gpu.sharedMemPerBlockOptin)};
}

}  // namespace gpuproc
