#pragma once

#include "job/session.hpp"
#include "pipeline/pipeline.hpp"

namespace gpuproc {

/// What a job's pipelines took, together.
struct Totals {
  Index chunk_count = 0;
  Index chunk_rows = 0;
  Index working_bytes = 0;
  StageSeconds seconds;
};

/// Some of the equal shares into which a computation's rows are cut. By default, one that has all.
struct Shares {
  std::vector<Index> wanted{0};
  Index count = 1;
  std::optional<Range> within;  ///< The rows that are cut, if not all.
};

/// Pipelines side by side on one device, within one memory budget. They take the shares in turn.
class Pipelines {
 public:
  /// One share's turn on a pipeline.
  struct Turn {
    Index share = 0;
    Range rows;
    /// Runs the share's rows into a sink, and closes it.
    std::function<void(Sink&)> fill;
    /// What fill() leaves of this pipeline's budget, once it has begun to write.
    std::function<Index()> memory_left;
  };

  Pipelines(const Computation& computation, Shares shares, const JobOptions& options,
            Inputs& inputs, Session& session);

  /// For a sink that needs the job's memory to close.
  void free_buffers_before_closing() { frees_buffers_ = true; }

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] Totals plan() const;
  /// Calls write(turn) for each share, on its pipeline's thread. The first error stops them
  /// all, also one that `progress` throws.
  Totals run(const std::function<void(const Turn&)>& write, const Progress& progress) const;

 private:
  [[nodiscard]] RunOptions options_for(Index index) const;
  [[nodiscard]] Totals sum(const std::vector<RunReport>& reports) const;

  const Computation& computation_;
  Shares shares_;
  Chunking chunking_;
  Session& session_;
  Range rows_;
  int count_ = 1;
  bool frees_buffers_ = false;
  Index cache_bytes_ = 0;
  Index budget_ = 0;  ///< The memory that each pipeline may take.
};

}  // namespace gpuproc
