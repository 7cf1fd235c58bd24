#include "kernels/common/team.cuh"
#include "kernels/gather/kernel.hpp"

namespace gpuproc {

template void run_on_cuda(const GatherKernel&, CUstream_st*);
template void run_on_cuda(const SpreadKernel&, CUstream_st*);

}  // namespace gpuproc
