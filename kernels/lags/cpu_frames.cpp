#include "kernels/common/team_cpu.hpp"
#include "kernels/lags/frames.hpp"

namespace gpuproc {

template void run_on_cpu(const MakeFramesKernel&, ThreadPool&);
template void run_on_cpu(const SumPlacesKernel&, ThreadPool&);
template void run_on_cpu(const JoinPlacesKernel&, ThreadPool&);
template void run_on_cpu(const ScaleFramesKernel&, ThreadPool&);
template void run_on_cpu(const CountKeptKernel&, ThreadPool&);

}  // namespace gpuproc
