#include "kernels/common/team.cuh"
#include "kernels/pulse_doppler/surroundings.hpp"

namespace gpuproc {

template void run_on_cuda(const SurroundingsKernel&, CUstream_st*);
template void run_on_cuda(const LineValuesKernel&, CUstream_st*);

}  // namespace gpuproc
