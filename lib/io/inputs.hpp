#pragma once

#include <deque>
#include <utility>

#include "io/axis_origin.hpp"
#include "io/input.hpp"

namespace gpuproc {

/// All that one job reads. Its inputs share a chunk cache, and a limit on unwritten data.
class Inputs {
 public:
  Inputs(const std::vector<Place>& places, ThreadPool& pool, InputOptions options = {});

  /// In the order in which they were given.
  [[nodiscard]] std::deque<Input>& all() { return inputs_; }
  [[nodiscard]] const std::deque<Input>& all() const { return inputs_; }
  /// For operations that take one.
  [[nodiscard]] Input& only() { return inputs_.at(0); }
  /// Keeps an input that an operation made of the given ones, such as one date of a folder.
  [[nodiscard]] Input& keep(Input part) { return parts_.emplace_back(std::move(part)); }

  /// Makes a file that is read by other means count among the inputs. Thread-safe.
  void note_file(const std::filesystem::path& path);
  /// Every file that was opened or noted so far, sorted by name.
  [[nodiscard]] std::vector<std::filesystem::path> files() const;
  /// Visits the files that are too many for files(), such as those of a recording's interval.
  void for_each_in_series(const FileVisitor& visit) const;
  /// Protects a file from being replaced, although no value comes from it.
  void spare(const std::filesystem::path& path) { spared_.push_back(path); }
  /// True if `path` is, under any name, one of all those or a file of an IN, or a directory above
  /// one.
  [[nodiscard]] bool includes(const std::filesystem::path& path) const;
  /// Throws OutputError if includes(output).
  void refuse_as_output(const std::filesystem::path& output) const;

  /// Bounds what is read before the job has a plan: as it opens, and in the passes before its rows.
  void limit_memory(Index max_memory);
  /// Sizes the chunk cache for a job under `max_memory`; returns the bytes that it takes of that.
  /// `readers` pipelines will read different rows at once, in one of `jobs` side by side. They
  /// cover `share` of the job's rows.
  [[nodiscard]] Index reserve_caches(std::optional<Index> max_memory, int readers = 1, int jobs = 1,
                                     double share = 1);
  /// See ReadContext::is_surveyed.
  void trust_earlier_survey();
  [[nodiscard]] const AxisOrigins& axis_origins() const;
  /// The size of what was read whole when the inputs were opened, such as the list of gates.
  [[nodiscard]] Index table_bytes() const;
  void prefetch() const;
  /// See FileSet::verify_unchanged().
  void verify_unchanged(bool by_name = false) const;

 private:
  ContextPtr context_;
  std::deque<Input> inputs_;
  std::deque<Input> parts_;
  std::vector<std::filesystem::path> spared_;
};

}  // namespace gpuproc
