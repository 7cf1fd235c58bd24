#pragma once

#include <string>

#include "core/index.hpp"

namespace gpuproc {

/// One process's share of work that a launcher spreads over many.
struct Shard {
  Index index = 0;
  Index count = 1;
  Index place_on_node = 0;  ///< Neighbours on a node differ in this; it picks the GPU.
};

/// "K/N", or "auto" for what Slurm, Open MPI or MPICH put in the environment. Throws UsageError.
[[nodiscard]] Shard parse_shard(const std::string& text);

}  // namespace gpuproc
