#include "device/cuda/probe.hpp"

namespace gpuproc {
namespace {

__global__ void probe() {}

}  // namespace

bool current_gpu_runs_our_kernels() {
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, probe);
  return cudaGetLastError() == cudaSuccess;
}

}  // namespace gpuproc
