#include "kernels/common/team_cpu.hpp"
#include "kernels/lags/errors.hpp"

namespace gpuproc {

template void run_on_cpu(const KeepFramesKernel&, ThreadPool&);
template void run_on_cpu(const SumInfluencesKernel&, ThreadPool&);
template void run_on_cpu(const JoinInfluencesKernel&, ThreadPool&);
template void run_on_cpu(const FindLoneExcessKernel&, ThreadPool&);
template void run_on_cpu(const ScaleVariancesKernel&, ThreadPool&);

}  // namespace gpuproc
