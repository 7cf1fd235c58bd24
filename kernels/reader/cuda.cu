#include "kernels/common/team.cuh"
#include "kernels/reader/convert.hpp"
#include "kernels/reader/finish.hpp"
#include "kernels/reader/sums.hpp"

namespace gpuproc {

template void run_on_cuda(const ConvertKernel&, CUstream_st*);
template void run_on_cuda(const SumCodesKernel&, CUstream_st*);
template void run_on_cuda(const SumSamplesKernel&, CUstream_st*);
template void run_on_cuda(const FinishKernel&, CUstream_st*);

}  // namespace gpuproc
