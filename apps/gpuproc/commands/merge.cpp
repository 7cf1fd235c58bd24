#include <chrono>

#include "apps/gpuproc/delivery.hpp"
#include "apps/gpuproc/job_parts.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/part_file.hpp"
#include "io/part_reader.hpp"

namespace gpuproc {
namespace {

std::string some_of(std::vector<std::string> items, std::string_view separator) {
  constexpr Index kMost = 8;
  if (const Index more = length_of(items) - kMost; more > 0) {
    items.resize(kMost);
    items.push_back(fmt::format("and {} more", more));
  }
  return join(items, separator);
}

std::vector<std::string> faults_of(const PartSet& set, ThreadPool& pool) {
  std::vector<std::string> faults;
  for (FaultyPart& part : faulty_parts(set, pool)) faults.push_back(std::move(part.fault));
  return faults;
}

/// The one job to merge. The parts behind the present OUT give way to any newer ones.
PartSet complete_set(const std::string& output, const std::optional<PartSet>& present,
                     ThreadPool& pool) {
  std::vector<FoundParts> jobs = find_parts(output);
  if (jobs.empty()) {
    throw InputError("there are no parts {}.<job>.<K>-of-<N>.h5; compute them with --shard",
                     output);
  }
  if (jobs.size() > 1)
    std::erase_if(jobs, [&](const FoundParts& job) { return job.set == present; });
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

const Command& maker_of(const Layout& layout, const PartSet& set) {
  const std::string name = text_in(layout.attributes, "command").value_or("");
  for (const Command& command : commands()) {
    if (command.processor && command.name == name) return command;
  }
  throw InputError("{} is from the command '{}', which gpuproc {} does not have",
                   set.path(0).string(), name, version());
}

class MergeCommand final : public Tool {
 public:
  void declare(Arguments& arguments) override {
    arguments.flag("--copy", copy_, "Make OUT one self-contained file, and remove the parts");
    arguments.flag("--keep-parts", keep_parts_, "With --copy, leave the parts in place");
    options_.declare_memory(arguments);
    options_.declare_output(arguments);
    options_.declare_companions(arguments, true);
  }

  int run() override {
    options_.set_log_level();
    const auto start = std::chrono::steady_clock::now();
    ThreadPool pool(options_.threads);
    const std::optional<PartSet> present = parts_behind(options_.output, pool);
    std::error_code unknown;
    const bool skip = options_.skip_existing && !(copy_ && present) &&
                      std::filesystem::is_regular_file(options_.output, unknown);
    if (skip) log::info("skipped: {} exists", options_.output);
    Json::Object report{
        {"status", skip ? "skipped" : "ok"}, {"command", "merge"}, {"output", options_.output}};
    if (!skip) append(report, merge(present, pool));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    report.push_back({"seconds", elapsed.count()});
    if (options_.json) print_line(Json(report).text());
    return 0;
  }

 private:
  Attributes merge(const std::optional<PartSet>& present, ThreadPool& pool) {
    if (!(copy_ && present)) StagedPath::check_target(options_.output, options_.publishing());
    const PartSet set = complete_set(options_.output, present, pool);
    const Layout layout = read_whole_layout(set, pool);
    Inputs parts(set.path(0), pool);
    for (Index part = 0; part < set.count; ++part) parts.note_file(set.path(part));
    const Command& command = maker_of(layout, set);
    Companions::check(command, options_, parts);
    // Turning a view into a copy of the same parts loses nothing.
    if (copy_ && present == set) options_.overwrite = true;

    Delivery delivery(command, options_, Inputs(set.path(0), pool));
    delivery.keep(set);
    if (copy_) {
      const std::unique_ptr<Sink> sink =
          create_hdf5(delivery.staged(), layout, options_.write, pool);
      copy_parts(set, layout, *sink, options_.run.max_memory.value_or(256 * kMiB), pool);
      sink->close();
    } else {
      make_room_for_parts(set);
      delivery.write_view(layout, set);
    }
    Attributes facts = delivery.complete(pool);
    parts.verify_unchanged();
    if (copy_ && !keep_parts_) delivery.retire(set);
    delivery.publish();
    log::info("wrote {} ({}, {} {} parts)", options_.output, format_size(layout.bytes()),
              copy_ ? "copied from" : "a view of", set.count);
    facts.insert({{"job_hash", set.hash},
                  {"part_count", set.count},
                  {"output_bytes", layout.bytes() + layout.final_pass_bytes}});
    return facts;
  }

  JobOptions options_;
  bool copy_ = false;
  bool keep_parts_ = false;
};

Json::Object describe_parts(Inputs& inputs) {
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(inputs.path(), unknown)) return {};
  const Attributes marks = inputs.main().attributes("/");
  const std::optional<PartSet> set = marked_set(inputs.path(), marks);
  if (!set) return {};
  Json::Object facts{{"job_hash", set->hash}, {"count", set->count}};
  if (marks.contains(kPartIndex)) {
    append(facts, {{"index", marks.at(kPartIndex)}, {"output", set->output.string()}});
    return {{"part", facts}};
  }
  const std::vector<std::string> faults = faults_of(*set, inputs.pool());
  facts.push_back({"complete", faults.empty()});
  if (!faults.empty()) {
    facts.push_back({"missing", Json::array_of(faults)});
    facts.push_back({"remedy", fmt::format("their rows read as NaN; run the job again with "
                                           "--parts {} --skip-existing",
                                           set->count)});
  }
  return {{"parts", facts}};
}

const Registration kMerge({.name = "merge",
                           .summary = "Check the parts that shards computed, and write OUT",
                           .example = "gpuproc merge c3.h5 --copy",
                           .tool = std::make_unique<MergeCommand>,
                           .describe = describe_parts});

}  // namespace
}  // namespace gpuproc
