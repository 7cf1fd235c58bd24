#pragma once

#include "io/publish/output.hpp"
#include "ops/operation.hpp"
#include "plan/plan.hpp"

namespace gpuproc {

class FolderListing;

/// One process's share of work that a launcher spreads over many.
struct Shard {
  Index index = 0;
  Index count = 1;
};

/// "K/N". Throws UsageError.
[[nodiscard]] Shard parse_shard(const std::string& text);

/// How a job is run and delivered: the options that all operations share.
struct JobOptions {
  InputOptions reading;
  std::optional<Index> max_memory;
  Chunking chunking;
  bool dry_run = false;
  std::optional<Index> parts;
  std::optional<Shard> shard;
  WriteOptions writing;
  std::optional<std::string> complex_names;  ///< "r,i" or "real,imag".
  bool overwrite = false;
  bool skip_existing = false;
  bool no_sync = false;
  std::string csv;
  std::string png;
  bool copy = false;  ///< This and the next are for a merge.
  bool keep_parts = false;

  /// The options are declared in groups, since not every command has them all.
  void declare_reading(OptionTable& table);
  void declare_running(OptionTable& table);
  void declare_output(OptionTable& table);
  /// Part of declare_output(). It is recorded, so that all the parts of a job agree in it.
  void declare_complex_names(OptionTable& table);
  void declare_companions(OptionTable& table, bool has_table);
  void declare_merge(OptionTable& table);

 private:
  void declare_memory(OptionTable& table);
};

constexpr const char* kMergeSummary = "Check the parts that shards computed, and write OUT";

/// A job, as any front end states it.
struct Request {
  /// Null for a merge, which takes the operation and its options from the parts of the output.
  const Operation* operation = nullptr;
  std::vector<Place> inputs;
  OptionTexts options;  ///< The operation's own.
  Place output;
  JobOptions job;
  /// Files that the front end read, such as that of --config. No output may replace them.
  std::vector<std::filesystem::path> spared;
  /// It is one of many for a folder, which may not exist yet.
  bool in_batch = false;
  /// What lies beside the output. If null, the job lists the folder itself.
  std::shared_ptr<const FolderListing> listing;
  /// Leaves out the passes after the rows, and so their datasets and their refusals.
  bool rows_only = false;

  [[nodiscard]] bool is_merge() const { return operation == nullptr; }
  [[nodiscard]] std::string command() const { return is_merge() ? "merge" : operation->name; }

  /// Declares those of `job` that apply to this kind of request.
  void declare_job_options(OptionTable& table);
  /// Sets any mix of the job's and the operation's options. Throws UsageError.
  void set(const OptionTexts& texts);

  /// The operation with its options; null for a merge. Throws UsageError if one is bad.
  [[nodiscard]] std::unique_ptr<Task> make_task() const;
  /// The format of the output, given the result of make_task().
  [[nodiscard]] const Format& format(const Task* task) const;
  /// Enters --complex-names among an output's `root` attributes, where the writer and a later merge
  /// find it. Throws UsageError if a view would differ from its parts.
  void name_complex_parts(Attributes& root) const;
  /// Throws UsageError if the options of `job` contradict each other or the output's format.
  void refuse_conflicts(const Format& format) const;
};

}  // namespace gpuproc
