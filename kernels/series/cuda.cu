#include "kernels/common/team.cuh"
#include "kernels/series/despeckle.hpp"
#include "kernels/series/interferometry.hpp"

namespace gpuproc {

template void run_on_cuda(const polsar::CoherenceKernel&, CUstream_st*);
template void run_on_cuda(const polsar::DespeckleKernel&, CUstream_st*);
template void run_on_cuda(const polsar::RatioKernel&, CUstream_st*);
template void run_on_cuda(const polsar::SampleKernel&, CUstream_st*);

}  // namespace gpuproc
