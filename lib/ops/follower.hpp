#pragma once

#include "core/sink.hpp"
#include "device/device.hpp"

namespace gpuproc {

/// The rows of one part, or of a whole job, and what the job lends to their Follower.
struct Share {
  Range rows;
  Device& device;
  /// The bytes that the follower may hold. They are known once it has seen a block.
  std::function<Index()> max_memory;
  /// Throws if the caller has asked the job to stop.
  std::function<void()> check_stop;
  bool has_memory_limit = true;  ///< If not, it may also take some of a GPU's memory.
};

/// Work on a share's results that needs the input too, and so cannot be left to `merge`. It goes
/// on while the later rows are computed. The followers of several shares may run at once.
class Follower {
 public:
  Follower() = default;
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  virtual ~Follower() = default;

  /// It sees so many of the layout's first datasets.
  [[nodiscard]] virtual Index datasets() const = 0;
  /// Takes each of their blocks as it is written. Those of one step stay until the last is seen.
  virtual void see(const Block& block, const std::byte* data) = 0;
  /// Adds what it has found to the share's file, once that has all its rows.
  virtual void finish(WrittenOutput& output) = 0;
};

}  // namespace gpuproc
