#pragma once

#include "core/error.hpp"
#include "io/container.hpp"
#include "pipeline/computation.hpp"

namespace gpuproc {

/// What a job lends to a pass.
class PassContext {
 public:
  PassContext() = default;
  PassContext(const PassContext&) = delete;
  PassContext& operator=(const PassContext&) = delete;
  virtual ~PassContext() = default;

  [[nodiscard]] virtual ThreadPool& pool() const = 0;
  /// The bytes that the pass may hold in buffers of its own.
  [[nodiscard]] virtual Index max_memory() const = 0;
  /// Runs all rows of `computation` on the job's device, within its memory budget, and closes
  /// `sink`.
  virtual void run(const Computation& computation, Sink& sink) = 0;
  /// Throws as run() would for the most demanding of these and the row pass, so that the memory
  /// that the message names does for them all.
  virtual void require_memory_for(const std::vector<const Computation*>& /*computations*/) {}
  /// Allocates GPU memory for the rest of the job. Returns null unless the job runs on a GPU that
  /// has plenty, and has no memory limit.
  [[nodiscard]] virtual Buffer spare_gpu_memory(Index /*bytes*/) { return {}; }
  /// The output so far, to read and to add to. Only for passes after the rows.
  [[nodiscard]] virtual WrittenOutput& output() = 0;
  /// Opens the part files in order, if the output was made from parts. For passes after the rows.
  virtual void for_each_part(const std::function<void(const Container&)>& /*visit*/) const {}
  /// Throws if the caller has asked the job to stop. run() looks by itself; long loops call this.
  virtual void check_stop() const = 0;
};

/// Work that needs all rows at once, before or after the *row pass*: the one computation whose rows
/// are the output's, and are shared among parts and shards. What a pass finds out, it keeps in its
/// Task for the later ones.
struct Pass {
  enum class When {
    before_rows,  ///< Every shard repeats it.
    after_rows,   ///< Where shards computed the rows, `merge` runs it.
  };

  const char* name = "";
  When when = When::after_rows;
  /// It uses what Task::open() or an earlier pass left. `merge` has only the parts and the options,
  /// so a job with such a pass after the rows cannot be sharded.
  bool needs_input = false;
  /// Returns facts for the report.
  std::function<Attributes(PassContext&)> run;
  /// It only judges the whole output, so a share of the rows goes without it.
  bool only_judges = false;
};

/// A number that the row pass left in an attribute of its output.
[[nodiscard]] inline double recorded_number(const Attributes& attributes, const std::string& name) {
  if (const std::optional<double> number = number_in(attributes, name)) return *number;
  throw InputError("the output lacks its attribute '{}'", name);
}

}  // namespace gpuproc
