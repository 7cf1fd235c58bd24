#pragma once

#include "apps/gpuproc/job.hpp"
#include "io/parts.hpp"

namespace gpuproc {

/// A job with --parts: the part files, side by side, and then OUT over them.
[[nodiscard]] Finish compute_parts(const Job& job, const Operation& operation, Inputs& inputs,
                                   Engine& engine);

/// A job with --shard: one part file, and no OUT.
[[nodiscard]] Finish compute_shard(const Job& job, const Operation& operation, Inputs& inputs,
                                   Engine& engine);

/// Readers of a virtual output, ourselves included, open all its parts. This raises our limit on
/// open files, and warns if other programs are likely to reach theirs.
void make_room_for_parts(const PartSet& set);

}  // namespace gpuproc
