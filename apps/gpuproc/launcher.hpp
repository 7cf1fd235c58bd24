#pragma once

#include <string>

#include "core/index.hpp"

namespace gpuproc {

/// A process's place among those that a launcher started.
struct Rank {
  Index index = 0;
  Index count = 1;
  Index place_on_node = 0;  ///< Neighbours on a node differ in this; it picks the GPU.
  std::string launcher;     ///< The launcher's name, for the log: "srun".
  std::string doubt;        ///< A warning, if the user may have meant something else.
};

/// Finds the rank from what Slurm, Open MPI or MPICH put in the environment. Throws UsageError.
[[nodiscard]] Rank rank_from_launcher();

}  // namespace gpuproc
