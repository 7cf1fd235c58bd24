#include "kernels/common/team_cpu.hpp"
#include "kernels/gather/kernel.hpp"

namespace gpuproc {

template void run_on_cpu(const GatherKernel&, ThreadPool&);
template void run_on_cpu(const SpreadKernel&, ThreadPool&);

}  // namespace gpuproc
