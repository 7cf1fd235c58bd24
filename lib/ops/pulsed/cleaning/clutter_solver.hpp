#pragma once

#include "kernels/cleaning/clutter_schur.hpp"
#include "pipeline/step_queue.hpp"

namespace gpuproc {

/// Gathers and solves the clutter's normal equations, for a batch of periods at a time. It lists
/// their edges for the Schur algorithm, and turns to whole matrices if there are too many edges or
/// some delays depend on the others.
class ClutterSolver {
 public:
  /// The matrices have `width` diagonals. A batch may hold fewer than `periods`.
  ClutterSolver(Index delays, int width, Index periods, Packing& input, Packing& resident);

  [[nodiscard]] Index most_periods() const { return sums_.shape[0]; }
  /// Whole matrices take far more memory than lists. A larger batch that needs them is given up.
  [[nodiscard]] Index most_matrices() const { return systems_.shape[0]; }
  [[nodiscard]] bool has_given_up() const {
    return needs_matrices_ && periods_.size() > most_matrices();
  }
  void begin(Range periods, StepQueue& queue);
  void add_block(const ClutterTerms& terms, const BlockEdges& edges, StepQueue& queue);
  /// Writes the batch's rows of the (periods, delays) `amplitudes`, unless it gives up.
  void solve(View<Complex128, 2> amplitudes, StepQueue& queue);

 private:
  void begin_matrices(StepQueue& queue);
  bool solve_by_schur(View<Complex128, 2> amplitudes, StepQueue& queue) const;
  void solve_by_elimination(View<Complex128, 2> amplitudes, const StepQueue& queue) const;

  /// The batch's part of a field whose first axis is the period.
  template <class T, int Rank>
  [[nodiscard]] View<T, Rank> in_batch(Field<T, Rank> field, std::byte* memory) const {
    return field.in(memory).part({0, periods_.size()});
  }
  [[nodiscard]] EdgeLists lists(const StepQueue& queue) const;
  [[nodiscard]] ClutterSystems systems(const StepQueue& queue) const;

  Index delays_;
  int width_;
  bool lists_edges_;
  Field<Complex128, 2> systems_;
  Field<Complex128, 3> sums_;
  Field<EdgeLists::Weights> weights_;
  Field<Complex128, 3> sent_;
  Field<Complex128, 4> columns_;
  Field<ClutterGenerators::Terms> terms_;
  Field<double, 2> least_pivots_;
  Field<Index> listed_;  // This and the next are read by the host.
  Field<double, 2> roots_;

  Range periods_;
  bool needs_matrices_ = false;
};

}  // namespace gpuproc
