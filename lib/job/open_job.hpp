#pragma once

#include "job/pipelines.hpp"

namespace gpuproc {

/// Nothing if the operation can be an OpenJob.
[[nodiscard]] std::optional<std::string> why_rows_depend(const Operation& operation, Task& task);

/// A job that stays open, and computes shares of its rows into memory as they are asked for. They
/// are cut across one axis of the output, so that each is a box of every dataset that has the axis.
/// All its calls must take turns with the other jobs of its session.
class OpenJob {
 public:
  /// `findings` is the attribute `options` of an earlier opening, whose survey is then not
  /// repeated; or empty. Throws UsageError for a job whose rows depend on each other.
  OpenJob(Request request, const std::string& findings, Session& session,
          const Callbacks& callbacks);

  /// Fills `output` with the first place along the cut axis, as zeros, but with all coordinates.
  /// Datasets without that axis are complete. The report gives `cut_axis` and `cut_size`.
  Report outline(const Place& output, const Callbacks& callbacks);
  /// Fills `output` with these `places` along the cut axis.
  Report compute(Range places, const Place& output, const Callbacks& callbacks);

 private:
  class Passes;

  void open(const std::string& findings);
  [[nodiscard]] Range rows_of(Range places) const;
  [[nodiscard]] Layout layout_of(Range places) const;

  Request request_;
  Session& session_;
  std::optional<Devices::Choice> device_;
  std::unique_ptr<Task> task_;
  Inputs inputs_;
  std::unique_ptr<Computation> rows_;
  Layout layout_;
  /// It has no name if the output cannot be cut, and is then one place long.
  Axis cut_{.size = 1};
};

}  // namespace gpuproc
