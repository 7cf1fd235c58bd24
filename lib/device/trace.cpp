#include "device/trace.hpp"

#if GPUPROC_HAVE_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace gpuproc {

#if GPUPROC_HAVE_CUDA
TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }
TraceRange::~TraceRange() { nvtxRangePop(); }
#else
TraceRange::TraceRange(const char* /*name*/) {}
TraceRange::~TraceRange() = default;
#endif

}  // namespace gpuproc
