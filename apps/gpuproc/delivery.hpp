#pragma once

#include "apps/gpuproc/companions.hpp"
#include "io/parts.hpp"

namespace gpuproc {

/// OUT on its way, with all that follows its rows: the final pass, the table and the picture,
/// publishing, and the removal of parts that nothing refers to any more.
class Delivery {
 public:
  /// Claims the names. Throws OutputError.
  Delivery(const Command& command, const JobOptions& options, const Inputs& inputs,
           bool directory = false);

  /// The constructor's checks alone, for a dry run.
  static void check(const Command& command, const JobOptions& options, const Inputs& inputs,
                    bool directory = false);

  [[nodiscard]] const StagedPath& staged() const { return staged_; }

  /// These parts go once the output is in place, except any that are among `spared`.
  void retire(const PartSet& set, const Inputs* spared = nullptr);
  /// Takes back their retirement.
  void keep(const PartSet& set);
  /// Makes the output virtual over these parts, and keeps them.
  void write_view(const Layout& layout, const PartSet& set);

  /// Whether complete() has work to do.
  [[nodiscard]] bool needs_memory() const { return final_pass_ != nullptr || companions_.any(); }
  /// Call once the rows are written and closed. Returns the final pass's facts.
  Attributes complete(ThreadPool& pool);
  /// Flushes and renames. It needs no working memory, and none of the constructor's arguments.
  void publish();

 private:
  FinalPass final_pass_;
  WriteOptions write_;
  Index max_memory_;
  StagedPath staged_;
  Companions companions_;
  std::vector<std::pair<PartSet, Index>> retired_;
  std::optional<PartSet> viewed_;
  Layout viewed_layout_;
};

}  // namespace gpuproc
