#include "kernels/change/omnibus.hpp"
#include "kernels/common/grid.cuh"

namespace gpuproc::polsar {
namespace {

template <class Elements>
struct TestCell {
  ChangeKernel kernel;

  __device__ void operator()(Index row, Index column) const {
    Omnibus<Elements, 1>(kernel, row, column, 1).run();
  }
};

}  // namespace

void run_on_cuda(const ChangeKernel& kernel, CUstream_st* stream) {
  with_matrix_type(kernel.kind, [&](auto type) {
    launch_cells(kernel.size, block_for(kernel.size.columns), stream,
                 TestCell<decltype(type)>{kernel});
  });
}

}  // namespace gpuproc::polsar
