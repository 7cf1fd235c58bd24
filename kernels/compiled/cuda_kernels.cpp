#include "kernels/compiled/cuda_kernels.hpp"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "core/error.hpp"
#include "core/shared_library.hpp"
#include "kernels/compiled/cuda_compiler.hpp"
#include "kernels/compiled/tables.hpp"
#include "kernels/pulsed/decimate.hpp"

namespace gpuproc::compiled {
namespace {

/// The runtime cannot load machine code before version 12.8.
struct Driver {
  SharedLibrary library{"libcuda.so.1", "install NVIDIA's driver"};
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GPUPROC_LOAD(name) decltype(::name)* name = library.function<decltype(::name)>(#name)
  GPUPROC_LOAD(cuModuleLoadData);
  GPUPROC_LOAD(cuModuleUnload);
  GPUPROC_LOAD(cuModuleGetFunction);
  GPUPROC_LOAD(cuFuncSetAttribute);
  GPUPROC_LOAD(cuLaunchKernel);
#undef GPUPROC_LOAD
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

/// The driver and the runtime number their errors alike.
void check(int status, const char* action) {
  if (status == 0) return;
  throw DeviceError("{} when {}", cudaGetErrorString(static_cast<cudaError_t>(status)), action);
}

int current_architecture() {
  int gpu = 0;
  int major = 0;
  int minor = 0;
  check(cudaGetDevice(&gpu), "asking for the GPU");
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu);
  return 10 * major + minor;
}

}  // namespace

Kernels::Kernels(const Plan& plan) : plan_(plan) {
  const std::string code = machine_code(plan, current_architecture());
  const HostTables tables(plan);
  const std::size_t bytes = tables.values().size() * sizeof(Complex64);
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating a transform's tables");
  memory_ = {memory, cudaFree};
  check(cudaMemcpy(memory, tables.values().data(), bytes, cudaMemcpyHostToDevice),
        "copying a transform's tables");
  // That copy may still be under way, and the job's streams do not wait for it.
  check(cudaStreamSynchronize(nullptr), "copying a transform's tables");
  tables_ = tables.in(static_cast<const Complex64*>(memory));

  CUmodule loaded = nullptr;
  check(driver().cuModuleLoadData(&loaded, code.data()), "loading compiled kernels");
  module_ = {loaded, driver().cuModuleUnload};
  auto* function = functions_.data();
  for (const char* name : {"codes_kernel", "split_kernel", "rows_kernel", "join_kernel"}) {
    check(driver().cuModuleGetFunction(function++, loaded, name), "loading compiled kernels");
  }
  check(driver().cuFuncSetAttribute(functions_[static_cast<int>(Stage::rows)],
                                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    plan.shared_bytes()),
        "asking for shared memory");
}

Launcher Kernels::launcher(CUstream_st* stream) const {
  return {.launch =
              [this, stream](Stage stage, Index blocks, Job job) {
                const bool rows = stage == Stage::rows;
                void* arguments[] = {&job};
                check(driver().cuLaunchKernel(
                          functions_[static_cast<int>(stage)], blocks, rows ? job.slices : 1, 1,
                          rows ? plan_.threads : kColumnThreads, 1, 1,
                          rows ? plan_.shared_bytes() : 0, stream, arguments, nullptr),
                      "launching a kernel");
              },
          .decimate =
              [this, stream](const PulseBatch& batch, Complex64* products) {
                decimate_each_on_cuda(batch, plan_.samples, products, stream);
              }};
}

}  // namespace gpuproc::compiled
