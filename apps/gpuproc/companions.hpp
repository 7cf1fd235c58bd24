#pragma once

#include <optional>
#include <string>

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/job_options.hpp"

namespace gpuproc {

/// The table and the picture that go with an output: --csv and --png. They are published just
/// before it, so that an output that exists has them.
class Companions {
 public:
  /// Claims their names, so that a refusal comes before the work.
  Companions(const Command& command, const JobOptions& options, const Inputs& inputs);

  /// The constructor's checks alone, for a dry run.
  static void check(const Command& command, const JobOptions& options, const Inputs& inputs);
  /// For an output that is skipped: makes and publishes those that do not exist.
  static void supply_missing(const Command& command, JobOptions options, const Inputs& inputs);

  [[nodiscard]] bool any() const { return csv_ || png_; }
  /// `output` is complete and closed, though it need not have its final name.
  void make(const std::filesystem::path& output, ThreadPool& pool) const;
  void publish();

 private:
  const Command& command_;
  std::optional<StagedPath> csv_;
  std::optional<StagedPath> png_;
};

void refuse_input_as_output(const Inputs& inputs, const std::string& output);

}  // namespace gpuproc
