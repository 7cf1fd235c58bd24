#pragma once

#include <cstddef>
#include <memory>

#include "core/element_type.hpp"
#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// A cuBLAS handle on the current GPU, for one stream at a time.
class Cublas;

/// Both load their library on first use, and throw DeviceError if it is not installed.
[[nodiscard]] std::shared_ptr<Cublas> make_cublas();
void load_openblas(int threads);

/// c = a * b, or c += a * b. All are row-major; a and c are dense.
/// `columns`, `inner` and `b_stride` fit in an int, as BLAS wants them.
struct MatmulKernel {
  ElementType type;
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  Index rows;
  Index columns;
  Index inner;
  Index b_stride;  ///< Elements from one row of b to the next.
  bool accumulate;

  // For a GPU only.
  bool tf32;
  std::shared_ptr<Cublas> cublas;
  std::byte* workspace;
  Index workspace_bytes;
};

void run_on_cpu(const MatmulKernel& kernel, ThreadPool& pool);
void run_on_cuda(const MatmulKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
