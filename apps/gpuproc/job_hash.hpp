#pragma once

#include "apps/gpuproc/job.hpp"

namespace gpuproc {

/// Names a job's results: it changes with the inputs, the release and every option that affects
/// them, and not with paths, device, threads, chunking, compression or shard.
[[nodiscard]] std::string job_hash(const Job& job, const Layout& layout, const Inputs& inputs);

}  // namespace gpuproc
