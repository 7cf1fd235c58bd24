#include "job/earlier_jobs.hpp"

#include <set>

#include "job/record.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

/// "--looks, --matrix": those in which two records differ.
std::string differing_options(const std::string& one, const std::string& other) {
  std::set<std::pair<std::string, std::string>> unmatched;
  for (const std::string& text : {one, other}) {
    const Json record = Json::parse(text);
    const auto* members = std::get_if<Json::Object>(&record.value());
    if (members == nullptr) throw InputError("its record of options is damaged");
    for (const auto& [name, value] : *members) {
      if (unmatched.erase({name, value.text()}) == 0) unmatched.emplace(name, value.text());
    }
  }
  std::set<std::string> names;
  for (const auto& option : unmatched) names.insert("--" + option.first);
  return join({names.begin(), names.end()}, ", ");
}

/// `recorded` may be relative to another folder, or on another node's disk.
bool is_same_input(const fs::path& recorded, const fs::path& given) {
  std::error_code missing;
  if (fs::exists(recorded, missing) && fs::exists(given, missing)) {
    return fs::equivalent(recorded, given, missing);
  }
  const auto name = [](const fs::path& path) {
    return Json((path / "").parent_path().filename().string()).text();
  };
  return name(recorded) == name(given);
}

/// Nothing if the inputs cannot be opened. They may well be gone, as their output is complete.
std::optional<std::string> options_now(const Request& request, Task& task, Inputs& inputs) {
  const log::Scope silence(nullptr);
  try {
    std::ignore = task.open(inputs);
    return OptionRecord(task, request).text();
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// How OUT differs from what `request` would write; empty if it does not.
std::string difference(const Request& request, const Attributes& origin, Task& task,
                       Inputs& inputs) {
  if (const auto command = text_in(origin, "command"); command && command != request.command()) {
    return "is from the command " + *command;
  }
  if (const auto input = text_in(origin, "input");
      input && request.inputs.size() == 1 &&
      request.operation->inputs == Operation::InputCount::one &&
      !is_same_input(*input, request.inputs.front().path)) {
    return "is from the input " + *input;
  }
  const std::optional<std::string> before = text_in(origin, "options");
  if (const std::optional<std::string> now = options_now(request, task, inputs); before && now) {
    const std::string names = differing_options(*before, *now);
    if (!names.empty()) return "is from a job that differs in " + names;
  }
  std::error_code unknown;
  const fs::file_time_type written = fs::last_write_time(request.output.path, unknown);
  fs::path newer;
  const auto compare = [&](const fs::path& file) {
    if (newer.empty() && fs::last_write_time(file, unknown) > written) newer = file;
  };
  std::ranges::for_each(inputs.files(), compare);
  inputs.for_each_in_series(compare);
  return newer.empty() ? "" : "is older than " + newer.string();
}

}  // namespace

EarlierJobs::EarlierJobs(const Request& request, ThreadPool& pool)
    : request_(request), pool_(pool) {
  const fs::path& output = request.output.path;
  if (request.output.in_memory()) return;
  if (!request.job.dry_run) last_ = StagedPath::remove_leftovers(output);
  if (request.job.shard) return;
  listing_ =
      request.listing ? request.listing : std::make_shared<FolderListing>(output.parent_path());
  parts_ = find_parts(output, *listing_);
}

void EarlierJobs::remove_unfinished_parts(const Route& route) const {
  const JobOptions& options = request_.job;
  if (options.dry_run) return;
  if (listing_) StagedPath::remove_leftovers_of_parts(request_.output.path, *listing_);
  // A shard leaves the others alone: locks may not reach from node to node.
  if (options.shard && route.parts) {
    StagedPath::remove_leftovers(route.parts->path(options.shard->index), request_.output.path);
  }
}

std::vector<PartSet> EarlierJobs::made_obsolete_by(const Route& route) const {
  std::vector<PartSet> obsolete;
  for (const FoundParts& job : parts_) {
    if (job.set == route.parts) continue;
    // All the parts of a job that ended may serve an OUT that has been renamed since.
    const bool unwanted =
        request_.job.overwrite || last_ == LastRun::killed || length_of(job.parts) < job.set.count;
    if ((unwanted && job.are_from_a_whole_job(pool_)) ||
        parts_behind(request_.output.path, pool_) == job.set) {
      obsolete.push_back(job.set);
    } else {
      log::warning("{}.{}.*-of-{}.h5 are parts of another job, and are left as they are",
                   job.set.output.string(), job.set.hash, job.set.count);
    }
  }
  return obsolete;
}

void EarlierJobs::warn_of_unmerged_parts() const {
  std::error_code unknown;
  const fs::file_time_type written = fs::last_write_time(request_.output.path, unknown);
  for (const FoundParts& job : parts_) {
    if (job.newest() < written || parts_behind(request_.output.path, pool_) == job.set) continue;
    log::warning("{} is not from the newer parts of job {}; --overwrite merges them",
                 job.set.output.string(), job.set.hash);
  }
}

void warn_if_from_another_job(const Request& request, const Format& format, Task& task,
                              Inputs& inputs) {
  std::string problem;
  try {
    ThreadPool pool(1);
    Inputs output({request.output}, pool);
    problem = difference(request, format.origin(output.only()), task, inputs);
  } catch (const Error& error) {
    problem = fmt::format("is no readable output ({})", error.what());
  }
  if (problem.empty()) return;
  log::warning("{} {}, and is kept; --overwrite replaces it", request.output.path.string(),
               problem);
}

}  // namespace gpuproc
