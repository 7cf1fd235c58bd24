#pragma once

#include "device/device.hpp"

namespace gpuproc {

/// Queues a kernel: a struct of arguments, with run_on_cpu and run_on_cuda overloads.
/// It is copied, so it must own whatever it points to outside the step's memory.
template <class Kernel>
void launch(Stream& stream, const Kernel& kernel) {
  Work work{.on_cpu = [kernel](ThreadPool& pool) { run_on_cpu(kernel, pool); }};
#if GPUPROC_HAVE_CUDA
  work.on_cuda = [kernel](CUstream_st* handle) { run_on_cuda(kernel, handle); };
#endif
  stream.run(std::move(work));
}

}  // namespace gpuproc
