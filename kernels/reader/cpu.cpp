#include "kernels/common/team_cpu.hpp"
#include "kernels/reader/convert.hpp"
#include "kernels/reader/finish.hpp"
#include "kernels/reader/sums.hpp"

namespace gpuproc {

template void run_on_cpu(const ConvertKernel&, ThreadPool&);
template void run_on_cpu(const SumCodesKernel&, ThreadPool&);
template void run_on_cpu(const SumSamplesKernel&, ThreadPool&);
template void run_on_cpu(const FinishKernel&, ThreadPool&);

}  // namespace gpuproc
