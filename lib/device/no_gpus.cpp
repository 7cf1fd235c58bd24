#include "core/error.hpp"
#include "device/gpus.hpp"

#if !GPUPROC_HAVE_CUDA
namespace gpuproc {
namespace {

[[noreturn]] void refuse() { throw DeviceError("this gpuproc was built without CUDA"); }

}  // namespace

int gpu_count() { refuse(); }
GpuInfo describe_gpu(int /*index*/) { refuse(); }
std::unique_ptr<Device> make_cuda_device(int /*index*/, ThreadPool& /*pool*/) { refuse(); }
void copy_from_gpu(int /*index*/, void* /*to*/, const void* /*from*/, Index /*bytes*/) { refuse(); }

}  // namespace gpuproc
#endif
