#include "kernels/common/team_cpu.hpp"
#include "kernels/series/despeckle.hpp"
#include "kernels/series/interferometry.hpp"

namespace gpuproc {

template void run_on_cpu(const polsar::CoherenceKernel&, ThreadPool&);
template void run_on_cpu(const polsar::DespeckleKernel&, ThreadPool&);
template void run_on_cpu(const polsar::RatioKernel&, ThreadPool&);
template void run_on_cpu(const polsar::SampleKernel&, ThreadPool&);

}  // namespace gpuproc
