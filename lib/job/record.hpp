#pragma once

#include "job/request.hpp"

/// The canonical options of a job: one record, from which come the output's attribute `options`,
/// the job hash, and the options of the passes that `merge` runs.
namespace gpuproc {

class OptionRecord {
 public:
  /// Take it once the task has opened its inputs, and so has filled in the defaults.
  OptionRecord(Task& task, const Request& request);

  /// JSON: each option that affects the output's values, in its one spelling.
  [[nodiscard]] std::string text() const { return Json(values_).text(); }

  /// Gives an output the root attributes that say what made it.
  void sign(Layout& layout, const Request& request) const;

  /// Names the job's results. It changes with the inputs, the release and the record, and not with
  /// paths, device, threads, chunking, compression or shard.
  [[nodiscard]] std::string job_hash(const std::string& operation, const Layout& layout,
                                     const Inputs& inputs) const;

 private:
  Json::Object values_;
  std::vector<std::string> locations_;  ///< The options that name arrays.
};

/// Sets those options of `record` that the request leaves for the job to find, such as its looks.
void take_findings(Task& task, const Request& request, const std::string& record);

/// Gives `task` the options that `output` was computed with. Throws InputError.
void restore_options(Task& task, WrittenOutput& output);

}  // namespace gpuproc
