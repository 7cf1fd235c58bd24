#pragma once

#include "apps/gpuproc/job.hpp"
#include "apps/gpuproc/lanes.hpp"

/// What a job says about itself, in its output and on stdout.
namespace gpuproc {

/// The operation's layout, with the root attributes that every output has.
[[nodiscard]] Layout stamped_layout(const Job& job, const Operation& operation,
                                    const Device& device);

[[nodiscard]] Json::Object report_of(const char* status, const Job& job, const Device& device,
                                     const Totals& totals, Index output_bytes);

/// Logs that `path` is left as it is.
[[nodiscard]] Json::Object report_skipped(const Job& job, const Device& device,
                                          const std::string& path);

/// Also prints the plan, unless JSON is asked for.
[[nodiscard]] Json::Object report_dry_run(const Job& job, const Operation& operation,
                                          const Device& device, const Totals& totals,
                                          Index output_bytes);

/// For a job that has nothing left to publish.
[[nodiscard]] Finish finished(Json::Object report);

}  // namespace gpuproc
