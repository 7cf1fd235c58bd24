#pragma once

#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// scaled[i] = values[i] * factor, with every product and sum rounded on its own, so that all
/// devices give the same bits. T is float, double, or a Complex of one. Both arrays are aligned
/// to 16 bytes.
template <class T>
struct ScaleKernel {
  const T* values;
  T* scaled;
  Index count;
  T factor;
};

template <class T>
void run_on_cpu(const ScaleKernel<T>& kernel, ThreadPool& pool);
template <class T>
void run_on_cuda(const ScaleKernel<T>& kernel, CUstream_st* stream);

}  // namespace gpuproc
