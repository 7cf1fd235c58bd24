#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "core/error.hpp"

namespace gpuproc {

/// Throws OutOfMemory (the caller may replan) or DeviceError (it must stop).
inline void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would be blamed for it.
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory("out of GPU memory when {}", action);
  throw DeviceError("CUDA failed when {}: {}", action, cudaGetErrorString(status));
}

}  // namespace gpuproc
