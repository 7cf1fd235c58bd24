#include "kernels/cleaning/clutter.hpp"
#include "kernels/cleaning/weights.hpp"
#include "kernels/common/team_cpu.hpp"

namespace gpuproc {

template void run_on_cpu(const SubtractOffsetKernel&, ThreadPool&);
template void run_on_cpu(const SubtractCodeOffsetKernel&, ThreadPool&);
template void run_on_cpu(const FindRunsKernel&, ThreadPool&);
template void run_on_cpu(const RunningEnergyKernel&, ThreadPool&);
template void run_on_cpu(const WindowPowersKernel&, ThreadPool&);
template void run_on_cpu(const OutlierLimitsKernel&, ThreadPool&);
template void run_on_cpu(const WeighGatesKernel&, ThreadPool&);
template void run_on_cpu(const TallyGatesKernel&, ThreadPool&);
template void run_on_cpu(const WriteSignalsKernel&, ThreadPool&);
template void run_on_cpu(const CorrelateClutterKernel&, ThreadPool&);
template void run_on_cpu(const AddClutterKernel&, ThreadPool&);
template void run_on_cpu(const SolveClutterKernel&, ThreadPool&);
template void run_on_cpu(const SubtractClutterKernel&, ThreadPool&);

}  // namespace gpuproc
