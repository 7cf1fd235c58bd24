#include "kernels/cleaning/clutter_elimination.hpp"
#include "kernels/cleaning/clutter_schur.hpp"
#include "kernels/cleaning/clutter_subtraction.hpp"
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
template void run_on_cpu(const WriteTwiddlesKernel&, ThreadPool&);
template void run_on_cpu(const KeepFittedKernel&, ThreadPool&);
template void run_on_cpu(const CorrelateClutterKernel&, ThreadPool&);
template void run_on_cpu(const AddTermsKernel&, ThreadPool&);
template void run_on_cpu(const ListEdgesKernel&, ThreadPool&);
template void run_on_cpu(const BeginGeneratorKernel&, ThreadPool&);
template void run_on_cpu(const RotatePanelKernel&, ThreadPool&);
template void run_on_cpu(const BeginMatrixKernel&, ThreadPool&);
template void run_on_cpu(const AddEdgesKernel&, ThreadPool&);
template void run_on_cpu(const CompleteMatrixKernel&, ThreadPool&);
template void run_on_cpu(const EliminateOnDiagonalKernel&, ThreadPool&);
template void run_on_cpu(const EliminateInPanelKernel&, ThreadPool&);
template void run_on_cpu(const EliminateAfterPanelKernel&, ThreadPool&);
template void run_on_cpu(const SubstituteKernel&, ThreadPool&);
template void run_on_cpu(const SubtractClutterKernel&, ThreadPool&);

}  // namespace gpuproc
