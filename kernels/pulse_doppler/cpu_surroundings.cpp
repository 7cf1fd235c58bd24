#include "kernels/common/team_cpu.hpp"
#include "kernels/pulse_doppler/surroundings.hpp"

namespace gpuproc {

template void run_on_cpu(const SurroundingsKernel&, ThreadPool&);
template void run_on_cpu(const LineValuesKernel&, ThreadPool&);

}  // namespace gpuproc
