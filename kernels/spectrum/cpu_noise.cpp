#include "kernels/common/team_cpu.hpp"
#include "kernels/spectrum/noise.hpp"

namespace gpuproc {

template void run_on_cpu(const NoiseSpectrumKernel&, ThreadPool&);

}  // namespace gpuproc
