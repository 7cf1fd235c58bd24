#pragma once

#include <functional>
#include <optional>

#include "core/index.hpp"

namespace gpuproc {

/// The size of the work that is in flight at once.
struct Tiling {
  Index rows = 1;   ///< Output rows in a chunk.
  Index depth = 1;  ///< How much of a chunk's inner work (pulses, a panel) one step takes.
};

/// The bytes that a tiling needs. They must not shrink as rows or depth grow.
struct Footprint {
  Index input = 0;     ///< The bytes in each input slot.
  Index output = 0;    ///< The bytes in each output slot.
  Index resident = 0;  ///< Once, on the device only: scratch, tables and running sums.
};

using FootprintOf = std::function<Footprint(Tiling)>;

/// One slot being filled, one in use and one being emptied.
constexpr int kSlots = 3;

/// How the user wants the rows split. At most one member is set.
struct Chunking {
  std::optional<Index> rows;
  std::optional<Index> count;
};

struct PlanRequest {
  Range rows;
  Index depth = 1;  ///< With this depth, a chunk takes a single step.
  Tiling preferred;
  Chunking chunking;
  Index budget = 0;
};

struct Plan {
  Range rows;
  Tiling tiling;
  Index chunk_count = 1;
  bool even = false;     ///< Chunks differ by at most a row; otherwise only the last is short.
  bool lowered = false;  ///< The chunks that the user asked for do not fit.
  int input_slots = 1;
  int output_slots = 1;
  Footprint footprint;

  [[nodiscard]] Range chunk(Index index) const;
  [[nodiscard]] Index working_bytes() const;
};

/// The least budget that make_plan accepts.
[[nodiscard]] Index minimum_budget(const FootprintOf& footprint);

/// Throws DeviceError, with the --max-memory that would do, if `budget` is below that `least`.
void require_budget(Index budget, Index least);

/// Fits the request into its budget by giving up depth, then rows, then overlap; overlap goes
/// before rows that the user asked for. Throws DeviceError if one row does not fit.
[[nodiscard]] Plan make_plan(const PlanRequest& request, const FootprintOf& footprint);

/// The largest n in [1, most] for which the monotonic `fits` holds; 0 if there is none.
[[nodiscard]] Index largest_fitting(Index most, const std::function<bool(Index)>& fits);

}  // namespace gpuproc
