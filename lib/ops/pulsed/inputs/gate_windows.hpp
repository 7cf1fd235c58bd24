#pragma once

#include <span>
#include <vector>

#include "core/stretches.hpp"

namespace gpuproc {

/// The samples of one pulse that some gates need: their windows, merged where they overlap and
/// packed end to end. Nothing between gates is read if they are far apart.
class GateWindows {
 public:
  GateWindows(std::span<const Index> delays, Index code_length);

  [[nodiscard]] Index samples() const { return samples_; }
  /// Where each gate's window starts in the packed samples.
  [[nodiscard]] const std::vector<Index>& offsets() const { return offsets_; }
  /// The distance from each offset to the next, if that is always the same; otherwise 0.
  [[nodiscard]] Index step() const { return step_; }
  /// The delays that are needed, in ascending order.
  [[nodiscard]] const Stretches& stretches() const { return stretches_; }

 private:
  Stretches stretches_;
  std::vector<Index> offsets_;
  Index samples_ = 0;
  Index step_ = 0;
};

/// Some gates, and the number of consecutive pulses or periods that have just those.
struct RowsAlike {
  Range gates;
  Index count;
};

/// For the chunk `rows`, in which each pulse or period has a row for each of its `gates`: the gates
/// that number `first` has there, and how many from it on have the same.
[[nodiscard]] inline RowsAlike first_rows_alike(Range rows, Index first, Index gates) {
  const Range own = intersect({0, gates}, shifted(rows, -first * gates));
  return {own, own.size() < gates ? 1 : rows.end / gates - first};
}

/// An upper bound on GateWindows::samples() for any run of neighbouring gates.
class WindowBound {
 public:
  WindowBound(std::span<const Index> delays, Index code_length);

  [[nodiscard]] Index samples(Index gates) const {
    return std::min(all_gates_, code_length_ + capped_product(gates - 1, largest_step_));
  }

 private:
  Index code_length_;
  Index all_gates_;
  Index largest_step_ = 0;  // The most that one more gate adds.
};

}  // namespace gpuproc
