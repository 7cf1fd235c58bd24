#pragma once

#include "io/parts/parts.hpp"
#include "job/pipelines.hpp"

namespace gpuproc {

/// What there is to do, given what the output's folder holds already. Whole jobs, jobs in parts,
/// shards and merges differ only in this; one path then runs them all.
struct Route {
  /// How the rows get into OUT.
  enum class Assembly {
    none,    ///< OUT is left as it is: the job is skipped, is a shard, or replaces lost parts.
    direct,  ///< They are computed into it.
    view,    ///< It is a virtual dataset over the parts.
    copy,    ///< They are copied from the parts.
  };

  Assembly assembly = Assembly::none;
  std::optional<PartSet> parts;
  Shares to_compute{.wanted = {}};
  std::string skipped;     ///< If there is nothing to do: the file that exists already.
  bool overwrite = false;  ///< OUT may be replaced.
};

[[nodiscard]] PublishOptions publish_options(const JobOptions& options, const Format& format);

/// The route that --skip-existing gives if OUT is complete. The inputs need not be opened for this.
[[nodiscard]] std::optional<Route> route_if_done(const Request& request, const Format& format,
                                                 ThreadPool& pool);

/// The route of a job that computes. `job_hash` is called only if it has parts. Throws OutputError.
[[nodiscard]] Route route_to_compute(const Request& request,
                                     const std::function<std::string()>& job_hash,
                                     ThreadPool& pool);

/// Throws InputError unless it is clear which of `jobs` to merge, and its parts are all sound.
[[nodiscard]] Route route_to_merge(const Request& request, const std::vector<FoundParts>& jobs,
                                   ThreadPool& pool);

}  // namespace gpuproc
