#include "job/route.hpp"

namespace gpuproc {
namespace {

namespace fs = std::filesystem;
using Assembly = Route::Assembly;

std::string some_of(std::vector<std::string> items, std::string_view separator) {
  constexpr Index kMost = 8;
  if (const Index more = length_of(items) - kMost; more > 0) {
    items.resize(kMost);
    items.push_back(fmt::format("and {} more", more));
  }
  return join(items, separator);
}

/// If there are several jobs, keeps those whose parts were written after OUT was. Merging an older
/// one would undo a later result.
std::vector<FoundParts> newer_than_output(const Request& request,
                                          const std::vector<FoundParts>& jobs,
                                          const std::optional<PartSet>& present) {
  std::error_code missing;
  const fs::file_time_type written = fs::last_write_time(request.output.path, missing);
  if (missing || jobs.size() == 1) return jobs;
  std::vector<FoundParts> chosen;
  std::ranges::copy_if(jobs, std::back_inserter(chosen), [&](const FoundParts& job) {
    return job.set != present && job.newest() >= written;
  });
  if (chosen.empty() && !request.job.overwrite) {
    std::ranges::copy_if(jobs, std::back_inserter(chosen),
                         [&](const FoundParts& job) { return job.set == present; });
  }
  return chosen.empty() ? jobs : chosen;
}

/// The one job to merge.
PartSet complete_set(const std::string& output, std::vector<FoundParts> jobs, ThreadPool& pool) {
  if (jobs.empty()) {
    throw InputError("there are no parts {}.<job>.<K>-of-<N>.h5; compute them with --shard",
                     output);
  }
  std::stable_sort(jobs.begin(), jobs.end(), [](const FoundParts& a, const FoundParts& b) {
    return a.parts.size() > b.parts.size();
  });
  const PartSet& set = jobs.front().set;
  std::vector<std::string> foreign;
  for (Index job = 1; job < length_of(jobs); ++job) {
    for (const Index part : jobs[job].parts) foreign.push_back(jobs[job].set.path(part).string());
  }
  std::vector<std::string> problems;
  if (const std::vector<std::string> faults = faults_of(set, pool); !faults.empty()) {
    problems.push_back(some_of(faults, ", ") + "; compute each with --shard K/N");
  }
  if (!foreign.empty()) {
    problems.push_back(fmt::format(
        "foreign to job {}, having other inputs, options or N: {}; remove the unwanted job's parts",
        set.hash, some_of(foreign, ", ")));
  }
  if (!problems.empty()) throw InputError("cannot merge {}: {}", output, join(problems, "; "));
  return set;
}

/// True if OUT is virtual over `set`, and may have its lost parts computed again.
bool is_to_be_mended(const JobOptions& options, const PartSet& set, ThreadPool& pool) {
  if (options.overwrite || !(options.skip_existing || options.shard)) return false;
  const std::optional<PartSet> earlier = parts_behind(set.output, pool);
  if (earlier && earlier != set && options.skip_existing) {
    throw OutputError(
        "{} lacks parts, but is from a job with other inputs or options, or another number of "
        "parts ({}); pass --overwrite",
        set.output.string(), earlier->count);
  }
  return earlier == set;
}

Route route_in_parts(const JobOptions& options, const PartSet& set, ThreadPool& pool) {
  Route route{.assembly = is_to_be_mended(options, set, pool) ? Assembly::none : Assembly::view,
              .parts = set,
              .to_compute = {{}, set.count},
              .overwrite = options.overwrite};
  for (Index part = 0; part < set.count; ++part) {
    if (!options.skip_existing || fault_of(set, part, pool))
      route.to_compute.wanted.push_back(part);
  }
  return route;
}

Route route_of_shard(const JobOptions& options, const PartSet& set, ThreadPool& pool) {
  // The merge would be refused, so the work is too.
  if (!is_to_be_mended(options, set, pool)) {
    StagedPath::check_target(set.output, publish_options(options, formats::kHdf5));
  }
  const Index part = options.shard->index;
  if (options.skip_existing && !fault_of(set, part, pool)) {
    return {.parts = set, .skipped = set.path(part)};
  }
  StagedPath::check_target(set.path(part),
                           {.overwrite = options.overwrite || options.skip_existing});
  return {.parts = set, .to_compute = {{part}, set.count}};
}

}  // namespace

PublishOptions publish_options(const JobOptions& options, const Format& format) {
  return {.overwrite = options.overwrite,
          .sync = !options.no_sync,
          .directory = format.is_directory ? &format : nullptr};
}

std::optional<Route> route_if_done(const Request& request, const Format& format, ThreadPool& pool) {
  const JobOptions& options = request.job;
  const fs::path& output = request.output.path;
  if (!options.skip_existing || request.output.in_memory()) return std::nullopt;
  std::error_code unknown;
  const bool exists = format.is_directory
                          ? fs::is_directory(output, unknown) && !fs::is_empty(output, unknown)
                          : fs::is_regular_file(output, unknown);
  if (!exists) return std::nullopt;
  // A job that has to do with parts looks behind OUT: some may be lost, or wait to be copied.
  if (options.parts || options.shard || request.is_merge()) {
    const std::optional<PartSet> set = parts_behind(output, pool);
    if (set && (options.copy || !faults_of(*set, pool).empty())) return std::nullopt;
  }
  return Route{.skipped = output};
}

Route route_to_compute(const Request& request, const std::function<std::string()>& job_hash,
                       ThreadPool& pool) {
  const JobOptions& options = request.job;
  const fs::path& output = request.output.path;
  if (options.shard)
    return route_of_shard(options, {output, job_hash(), options.shard->count}, pool);
  if (options.parts) return route_in_parts(options, {output, job_hash(), *options.parts}, pool);
  return {.assembly = Assembly::direct, .to_compute = {}, .overwrite = options.overwrite};
}

Route route_to_merge(const Request& request, const std::vector<FoundParts>& jobs,
                     ThreadPool& pool) {
  const JobOptions& options = request.job;
  const fs::path& output = request.output.path;
  // An OUT that is to be replaced may be damaged, so it is opened only if it must be.
  const std::optional<PartSet> present =
      options.overwrite && jobs.size() < 2 ? std::nullopt : parts_behind(output, pool);
  if (!present || !(options.copy || options.skip_existing)) {
    StagedPath::check_target(output, publish_options(options, formats::kHdf5));
  }
  const PartSet set = complete_set(output, newer_than_output(request, jobs, present), pool);
  // Turning a view into a copy of the same parts loses nothing.
  return {.assembly = options.copy ? Assembly::copy : Assembly::view,
          .parts = set,
          .overwrite = options.overwrite || (options.copy && present == set)};
}

}  // namespace gpuproc
