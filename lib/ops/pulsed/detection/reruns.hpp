#pragma once

#include <memory>

#include "pipeline/computation.hpp"

namespace gpuproc::detect {

/// Runs a command's own computation again, on a few gates of a residual. Safe for several threads.
class Reruns {
 public:
  /// It refers to the job's `device`.
  explicit Reruns(Device& device);

  /// A small computation runs on the calling thread, as that is done before a GPU would answer.
  /// It takes no more than `memory`, unless one row does.
  void run(const Computation& computation, Sink& sink, bool is_small, Index memory);

  /// Lets each run on a GPU take what it needs to be done in one chunk.
  void lift_limit() { least_on_device_ = 512 * kMiB; }

 private:
  class Workspaces;

  Index least_on_device_ = 0;
  std::unique_ptr<Device> host_;
  std::shared_ptr<Workspaces> on_device_;  // Null if the job runs on the host.
};

}  // namespace gpuproc::detect
