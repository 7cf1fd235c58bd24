#pragma once

#include <span>
#include <vector>

#include "core/source.hpp"

namespace gpuproc {

/// The samples of one pulse that some gates need: their windows, merged where they overlap and
/// packed end to end. Nothing between gates is uploaded, nor read if they are far apart.
class GateWindows {
 public:
  GateWindows(std::span<const Index> delays, Index code_length);

  [[nodiscard]] Index samples() const { return samples_; }
  /// Where each gate's window starts in the packed samples.
  [[nodiscard]] const std::vector<Index>& offsets() const { return offsets_; }
  /// From each offset to the next, if that is always the same; otherwise 0.
  [[nodiscard]] Index step() const { return step_; }
  /// The delays that are needed, in ascending order.
  [[nodiscard]] const std::vector<Range>& stretches() const { return stretches_; }

  void read(const Source& echo, Index pulse_start, Complex64* packed) const;

 private:
  std::vector<Range> stretches_;
  std::vector<Index> offsets_;
  Index samples_ = 0;
  Index step_ = 0;
};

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
