#include "ops/pulsed/cleaning/clutter_solver.hpp"

#include "kernels/cleaning/clutter_elimination.hpp"
#include "ops/launch.hpp"

namespace gpuproc {
namespace {

/// Elimination takes about delays * width^2 steps, and the Schur algorithm this many for each
/// delays^2.
constexpr Index kStepsOfSchur = 128;

}  // namespace

ClutterSolver::ClutterSolver(Index delays, int width, Index periods, Packing& input,
                             Packing& resident)
    : delays_(delays), width_(width), lists_edges_(Index{width} * width >= kStepsOfSchur * delays) {
  const auto batch_for = [periods](Index values_of_period) {
    return std::min(divide_up(64 * kMiB, values_of_period * Index{sizeof(Complex128)}), periods);
  };
  const Index values = BandSystem::values_for(delays, width);
  const Index of_generators =
      2 * ClutterGenerators::rows_for(delays) * ClutterGenerators::kMostColumns;
  const Index batch = batch_for(lists_edges_ ? std::min(values, of_generators) : values);
  systems_ = resident.add<Complex128>(batch_for(values), values);
  sums_ = resident.add<Complex128>(batch, Index{kFittedSignals}, delays);
  weights_ = resident.add<EdgeLists::Weights>(batch);
  if (!lists_edges_) return;
  sent_ = resident.add<Complex128>(batch, Index{EdgeLists::kSlots}, delays);
  columns_ = resident.add<Complex128>(2, batch, Index{ClutterGenerators::kMostColumns},
                                      ClutterGenerators::rows_for(delays));
  terms_ = resident.add<ClutterGenerators::Terms>(batch);
  least_pivots_ = resident.add<double>(batch, delays);
  listed_ = input.add<Index>(batch);
  roots_ = input.add<double>(2, batch);
}

EdgeLists ClutterSolver::lists(const StepQueue& queue) const {
  return {sent_.in(queue.memory().resident), weights_.in(queue.memory().resident)};
}

ClutterSystems ClutterSolver::systems(const StepQueue& queue) const {
  return {in_batch(systems_, queue.memory().resident), periods_.begin, static_cast<int>(delays_),
          width_};
}

void ClutterSolver::begin(Range periods, StepQueue& queue) {
  periods_ = periods;
  needs_matrices_ = false;
  queue.clear(in_batch(sums_, queue.memory().resident));
  queue.clear(in_batch(weights_, queue.memory().resident));
  if (!lists_edges_) begin_matrices(queue);
}

void ClutterSolver::begin_matrices(StepQueue& queue) {
  needs_matrices_ = true;
  if (!has_given_up()) launch(queue.stream(), BeginMatrixKernel{lists(queue), systems(queue)});
}

void ClutterSolver::add_block(const ClutterTerms& terms, const BlockEdges& edges,
                              StepQueue& queue) {
  const Range own = shifted({0, terms.values.shape[0]}, terms.first_period - periods_.begin);
  launch(queue.stream(), AddTermsKernel{terms, sums_.in(queue.memory().resident).part(own)});
  View<Index> listed;
  if (!needs_matrices_) {
    listed = in_batch(listed_, queue.memory().input);
    launch(queue.stream(), ListEdgesKernel{edges, periods_.begin, lists(queue), listed});
    if (std::ranges::min(queue.download(listed_.shaped(periods_.size()))) ==
        ListEdgesKernel::kAllListed)
      return;
    begin_matrices(queue);
  }
  if (!has_given_up()) launch(queue.stream(), AddEdgesKernel{edges, systems(queue), listed});
}

void ClutterSolver::solve(View<Complex128, 2> amplitudes, StepQueue& queue) {
  if (!needs_matrices_) {
    if (solve_by_schur(amplitudes.part(periods_), queue)) return;
    begin_matrices(queue);
  }
  if (!has_given_up()) solve_by_elimination(amplitudes, queue);
}

bool ClutterSolver::solve_by_schur(View<Complex128, 2> amplitudes, StepQueue& queue) const {
  std::byte* resident = queue.memory().resident;
  const ClutterGenerators generators{columns_.in(resident), roots_.in(queue.memory().input),
                                     terms_.in(resident), least_pivots_.in(resident)};
  launch(queue.stream(), BeginGeneratorKernel{generators, in_batch(sums_, resident), lists(queue)});
  const Index panels = divide_up(delays_, ClutterGenerators::kPanelRows);
  for (Index panel = 0; panel < panels; ++panel)
    launch(queue.stream(), RotatePanelKernel{generators, panel, amplitudes});
  return std::ranges::all_of(queue.download(roots_)[panels % 2].part({0, periods_.size()}),
                             [](double root) { return root > 0; });
}

void ClutterSolver::solve_by_elimination(View<Complex128, 2> amplitudes,
                                         const StepQueue& queue) const {
  Stream& stream = queue.stream();
  const ClutterSystems all = systems(queue);
  launch(stream, CompleteMatrixKernel{sums_.in(queue.memory().resident), all});
  for (Index i = 0; i < divide_up(delays_, Panel::kMostRows); ++i) {
    const Panel panel{all, piece({0, delays_}, Panel::kMostRows, i)};
    launch(stream, EliminateOnDiagonalKernel{{panel}});
    launch(stream, EliminateInPanelKernel{{panel}});
    launch(stream, EliminateAfterPanelKernel{panel});
  }
  launch(stream, SubstituteKernel{all, amplitudes});
}

}  // namespace gpuproc
