#pragma once

#include <cmath>
#include <functional>
#include <vector>

#include "core/sink.hpp"
#include "device/device.hpp"
#include "plan/plan.hpp"

namespace gpuproc {

/// Device memory for one step's kernels, sized by the computation's Footprint.
struct StepMemory {
  /// What the step read. Kernels may overwrite it.
  std::byte* input = nullptr;
  /// Keeps its contents from step to step, until a step names results in it.
  std::byte* output = nullptr;
  /// Keeps its contents through the whole run.
  std::byte* resident = nullptr;
  /// The host's side of `input`, which is the same memory on the CPU.
  std::byte* staging = nullptr;
};

/// A finished block, and its place in the output buffer.
struct FinishedBlock {
  Block block;
  Index offset = 0;
};

/// What to do with the input that has just been read. Steps' kernels run in order, never at once.
struct Step {
  Index input_bytes = 0;  ///< This much of the input buffer is uploaded.
  std::function<void(const StepMemory&, Stream&)> compute;
  std::vector<FinishedBlock> results;  ///< Empty while the output is still being accumulated.
  Index steps_in_chunk = 1;            ///< How many steps this chunk takes in all.
  /// For findings whose number is not known beforehand, such as detections. Before `results` are
  /// written, it is given the first `collected_bytes` of the output buffer, in host memory.
  std::function<void(const std::byte*)> collect;
  Index collected_bytes = 0;
  /// If set, it is given those bytes first, and says how many `collect` needs in all.
  std::function<Index(const std::byte*)> bytes_to_collect;
  /// If set, it runs just before `compute`, and turns stored values into what the kernels take.
  /// It may wait for the stream, so that what `compute` launches can depend on the data.
  std::function<void(const StepMemory&, Stream&)> prepare;
};

/// Reads the input for step number `step` of the chunk `rows` into the host buffer `input`.
/// It is called in order, from one thread, ahead of the kernels; it may keep state.
using StepReader = std::function<Step(Range rows, Index step, std::byte* input)>;

/// Roughly what a computation takes, for choosing its device.
struct Effort {
  /// The time of the kernels on one core of a CPU. Reading and writing are left out, since they
  /// take as long on either device.
  double core_seconds = HUGE_VAL;
  double library_seconds = 0;  ///< The time to load what a GPU needs beyond CUDA itself.
};

/// The arithmetic of one pass, on checked inputs. It says what each step reads, launches and
/// yields; the pipeline owns the loop, the memory and the threads. Several runs over different rows
/// may share one computation.
class Computation {
 public:
  Computation() = default;
  Computation(const Computation&) = delete;
  Computation& operator=(const Computation&) = delete;
  virtual ~Computation() = default;

  [[nodiscard]] virtual Layout layout() const = 0;

  /// The effort of this computation, together with that of the other passes of its job.
  [[nodiscard]] virtual Effort effort() const { return {}; }

  /// The Tiling::depth with which a chunk takes a single step.
  [[nodiscard]] virtual Index depth() const { return 1; }

  /// Must cover any chunk of up to tiling.rows rows, wherever it starts.
  [[nodiscard]] virtual Footprint footprint(Tiling tiling, Device& device) const = 0;

  /// The fastest tiling; the planner shrinks it if it must. By default, a CPU's slots stay in its
  /// cache, and a GPU's are large enough to hide the launches.
  [[nodiscard]] virtual Tiling preferred_tiling(Device& device, Index budget) const;

  /// Begins a run. It may throw OutOfMemory, and is then called again with a smaller tiling.
  [[nodiscard]] virtual StepReader start(Tiling tiling, Device& device) const = 0;

  /// Facts for the job's report, asked for after the last run.
  [[nodiscard]] virtual Attributes summary() const { return {}; }
};

}  // namespace gpuproc
