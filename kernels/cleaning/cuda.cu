#include "kernels/cleaning/clutter_elimination.hpp"
#include "kernels/cleaning/clutter_schur.hpp"
#include "kernels/cleaning/clutter_subtraction.hpp"
#include "kernels/cleaning/weights.hpp"
#include "kernels/common/team.cuh"

namespace gpuproc {

template void run_on_cuda(const SubtractOffsetKernel&, CUstream_st*);
template void run_on_cuda(const SubtractCodeOffsetKernel&, CUstream_st*);
template void run_on_cuda(const FindRunsKernel&, CUstream_st*);
template void run_on_cuda(const RunningEnergyKernel&, CUstream_st*);
template void run_on_cuda(const WindowPowersKernel&, CUstream_st*);
template void run_on_cuda(const OutlierLimitsKernel&, CUstream_st*);
template void run_on_cuda(const WeighGatesKernel&, CUstream_st*);
template void run_on_cuda(const TallyGatesKernel&, CUstream_st*);
template void run_on_cuda(const WriteTwiddlesKernel&, CUstream_st*);
template void run_on_cuda(const KeepFittedKernel&, CUstream_st*);
template void run_on_cuda(const CorrelateClutterKernel&, CUstream_st*);
template void run_on_cuda(const AddTermsKernel&, CUstream_st*);
template void run_on_cuda(const ListEdgesKernel&, CUstream_st*);
template void run_on_cuda(const BeginGeneratorKernel&, CUstream_st*);
template void run_on_cuda(const RotatePanelKernel&, CUstream_st*);
template void run_on_cuda(const BeginMatrixKernel&, CUstream_st*);
template void run_on_cuda(const AddEdgesKernel&, CUstream_st*);
template void run_on_cuda(const CompleteMatrixKernel&, CUstream_st*);
template void run_on_cuda(const EliminateOnDiagonalKernel&, CUstream_st*);
template void run_on_cuda(const EliminateInPanelKernel&, CUstream_st*);
template void run_on_cuda(const EliminateAfterPanelKernel&, CUstream_st*);
template void run_on_cuda(const SubstituteKernel&, CUstream_st*);
template void run_on_cuda(const SubtractClutterKernel&, CUstream_st*);

}  // namespace gpuproc
