#include "kernels/common/team.cuh"
#include "kernels/lags/frames.hpp"

namespace gpuproc {

template void run_on_cuda(const MakeFramesKernel&, CUstream_st*);
template void run_on_cuda(const SumPlacesKernel&, CUstream_st*);
template void run_on_cuda(const JoinPlacesKernel&, CUstream_st*);
template void run_on_cuda(const ScaleFramesKernel&, CUstream_st*);
template void run_on_cuda(const CountKeptKernel&, CUstream_st*);

}  // namespace gpuproc
