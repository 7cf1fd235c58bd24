#include "kernels/common/team.cuh"
#include "kernels/lags/errors.hpp"

namespace gpuproc {

template void run_on_cuda(const KeepFramesKernel&, CUstream_st*);
template void run_on_cuda(const SumInfluencesKernel&, CUstream_st*);
template void run_on_cuda(const JoinInfluencesKernel&, CUstream_st*);
template void run_on_cuda(const FindLoneExcessKernel&, CUstream_st*);
template void run_on_cuda(const ScaleVariancesKernel&, CUstream_st*);

}  // namespace gpuproc
