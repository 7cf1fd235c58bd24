#include "kernels/common/team.cuh"
#include "kernels/spectrum/noise.hpp"

namespace gpuproc {

template void run_on_cuda(const NoiseSpectrumKernel&, CUstream_st*);

}  // namespace gpuproc
