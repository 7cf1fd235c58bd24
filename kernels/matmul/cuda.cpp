#include <cublas_v2.h>

#include "core/error.hpp"
#include "core/shared_library.hpp"
#include "kernels/matmul/kernel.hpp"

namespace gpuproc {
namespace {

struct Api {
  SharedLibrary library{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR),
                        "matmul needs cuBLAS on a GPU (pip: nvidia-cublas): add its folder to "
                        "LD_LIBRARY_PATH, or use "
                        "--device cpu",
                        GPUPROC_CUDA_LIBRARY_DIR};

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GPUPROC_LOAD(name) decltype(::name)* name = library.function<decltype(::name)>(#name)
  GPUPROC_LOAD(cublasCreate_v2);
  GPUPROC_LOAD(cublasDestroy_v2);
  GPUPROC_LOAD(cublasGetStatusString);
  GPUPROC_LOAD(cublasSetMathMode);
  GPUPROC_LOAD(cublasSetStream_v2);
  GPUPROC_LOAD(cublasSetWorkspace_v2);
  GPUPROC_LOAD(cublasSgemm_v2);
  GPUPROC_LOAD(cublasDgemm_v2);
  GPUPROC_LOAD(cublasCgemm_v2);
  GPUPROC_LOAD(cublasZgemm_v2);
#undef GPUPROC_LOAD
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory("out of GPU memory when {}", action);
  throw DeviceError("cuBLAS failed when {}: {}", action, api().cublasGetStatusString(status));
}

/// cuBLAS is column-major, so it is given the transposed product: c' = b' * a'.
/// Its 3M form is not used: on an H100 it takes as long as the plain one.
template <class T, class Gemm>
void multiply(const MatmulKernel& kernel, cublasHandle_t handle, Gemm* gemm) {
  const T alpha{1};
  const T beta{kernel.accumulate ? 1.0F : 0.0F};
  const Index most_rows = kGiB / std::max(kernel.columns, kernel.inner);
  for (Index i = 0; i < divide_up(kernel.rows, most_rows); ++i) {
    const Range rows = piece({0, kernel.rows}, most_rows, i);
    check(gemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kernel.columns, rows.size(), kernel.inner, &alpha,
               reinterpret_cast<const T*>(kernel.b), kernel.b_stride,
               reinterpret_cast<const T*>(kernel.a) + rows.begin * kernel.inner, kernel.inner,
               &beta, reinterpret_cast<T*>(kernel.c) + rows.begin * kernel.columns, kernel.columns),
          "multiplying");
  }
}

}  // namespace

class Cublas {
 public:
  Cublas() { check(api().cublasCreate_v2(&handle_), "starting cuBLAS"); }
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas() { api().cublasDestroy_v2(handle_); }

  [[nodiscard]] cublasHandle_t handle() const { return handle_; }

 private:
  cublasHandle_t handle_ = nullptr;
};

std::shared_ptr<Cublas> make_cublas() { return std::make_shared<Cublas>(); }

void run_on_cuda(const MatmulKernel& kernel, CUstream_st* stream) {
  cublasHandle_t handle = kernel.cublas->handle();
  // In this order: setting the stream resets the workspace.
  check(api().cublasSetStream_v2(handle, stream), "setting its stream");
  check(api().cublasSetWorkspace_v2(handle, kernel.workspace, kernel.workspace_bytes),
        "setting its workspace");
  check(api().cublasSetMathMode(handle,
                                kernel.tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
        "setting its precision");
  switch (kernel.type) {
    case ElementType::float32:
      return multiply<float>(kernel, handle, api().cublasSgemm_v2);
    case ElementType::float64:
      return multiply<double>(kernel, handle, api().cublasDgemm_v2);
    case ElementType::complex64:
      return multiply<cuComplex>(kernel, handle, api().cublasCgemm_v2);
    default:
      return multiply<cuDoubleComplex>(kernel, handle, api().cublasZgemm_v2);
  }
}

}  // namespace gpuproc
