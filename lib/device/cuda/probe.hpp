#pragma once

namespace gpuproc {

/// False if this build holds no code that the current GPU can run.
[[nodiscard]] bool current_gpu_runs_our_kernels();

}  // namespace gpuproc
