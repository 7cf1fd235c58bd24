#pragma once

#include "apps/gpuproc/engine.hpp"
#include "apps/gpuproc/job_options.hpp"

namespace gpuproc {

/// What a job's pipelines took, together.
struct Totals {
  Index chunk_count = 0;
  Index chunk_rows = 0;
  Index working_bytes = 0;
  StageSeconds seconds;
};

/// Pipelines side by side on one device, within one memory budget. Each takes parts in turn; a job
/// without parts is the case of a single one.
class Lanes {
 public:
  /// Runs one part's rows into a sink, and closes it.
  using Fill = std::function<void(Sink&)>;

  /// The operation's rows are cut into `part_count` shares, of which `parts` are to be run.
  Lanes(const Operation& operation, Inputs& inputs, Engine& engine, const JobOptions& options,
        std::vector<Index> parts = {0}, Index part_count = 1);

  [[nodiscard]] Totals plan() const;
  /// Calls write(part, fill) for each part, on its lane. The first error stops them all.
  Totals run(const std::function<void(Index, const Fill&)>& write) const;

 private:
  [[nodiscard]] RunOptions options_for(Index part) const;
  [[nodiscard]] Totals sum(const std::vector<RunReport>& reports) const;

  const Operation& operation_;
  Engine& engine_;
  const JobOptions& options_;
  std::vector<Index> parts_;
  Index part_count_;
  Index rows_;
  int count_ = 1;
  Index cache_bytes_ = 0;
  Index budget_ = 0;  ///< Of each lane.
};

}  // namespace gpuproc
