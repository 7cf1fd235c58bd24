#include "ops/pulsed/lags/lag_errors.hpp"

#include <algorithm>

#include "ops/launch.hpp"

namespace gpuproc {
namespace {

/// The residuals of fewer pulses say too little about their errors.
constexpr Index kFewestFrames = 4;
/// The sample of a gate that cannot borrow from its neighbours.
constexpr Index kLoneSample = 32;

}  // namespace

/// A frame of the sample costs as much as about eight of the period, so the sample is a small share
/// of a long job. It is never too small to give a variance to about a seventh.
LagErrors::Sizes LagErrors::sizes_for(const LagJob& job) {
  constexpr Index kLargestSample = 64;
  constexpr Index kPulsesForOne = 48;
  constexpr Index kEnoughInfluences = 120;
  constexpr Index kUnnoticedTerms = 2 * kMiB;
  const LagGeometry& geometry = job.geometry;
  const Index lags = length_of(geometry.lags);
  const Index width = divide_up(geometry.edges[geometry.shown] - geometry.edges[0], geometry.shown);
  const Index gate_reach =
      std::min<Index>({geometry.code.size() / 2 / width, geometry.shown / 2, 7});
  const Index terms = capped_product(lags * geometry.gates(), geometry.most_lit + width);
  const Index sample =
      std::min(std::max({kFewestFrames, job.periods.length() / kPulsesForOne,
                         kEnoughInfluences / (std::min<Index>(lags, 5) * (gate_reach + 1)),
                         kUnnoticedTerms / capped_product(terms, job.periods.count())}),
               std::min(kLargestSample, job.periods.length()));
  return {sample, sample == kLargestSample ? 1 : 2, gate_reach};
}

LagErrors::LagErrors(const LagJob& job, Index depth, Packing& input, Packing& resident)
    : job_(job), sizes_(sizes_for(job)) {
  const LagGrid grid = job.geometry.grid(nullptr, nullptr);
  const Index lags = grid.lag_count;
  const Index frames =
      std::min(std::max(sizes_.sample, kLoneSample) * std::min(lags, 2 * sizes_.lag_reach + 1),
               job.periods.length());
  const Index lanes = std::clamp<Index>(depth / 8, 1, sizes_.sample);
  rows_ = input.add<int>(frames);
  staged_groups_ = input.add<PulseGroup>(frames);
  samples_ = resident.add<Complex64>(frames, grid.sample_stride());
  places_ = resident.add<int>(frames, grid.sample_stride());
  sent_ = resident.add<Complex64>(frames, grid.sent_stride());
  factors_ = resident.add<Complex128>(job.geometry.system_values);
  unknowns_ = resident.add<LagUnknown>(lags, grid.gates + 1);
  residuals_ = resident.add<Complex64>(lags, lanes, grid.times);
  influences_ = resident.add<Complex128>(lags, lanes, grid.gates + 1);
  sums_ = resident.add<InfluenceSums>(lags, lanes, grid.gates + 1);
  wants_more_ = resident.add<int>(1);
}

void LagErrors::keep_frames(const LagStep& step, const LagFeed& feed, StepQueue& queue) {
  if (step.first) {
    chosen_ = sample_of_pulses(feed.reader(), job_.periods.pulses(step.period), rows_.size());
    groups_.clear();
  }
  const LagFrames& frames = feed.frames();
  const Index first_kept = length_of(groups_);
  std::vector<int> rows;
  for (int row = 0; row < length_of(frames.facts); ++row) {
    const FrameFacts& facts = frames.facts[row];
    if (facts.first_time == facts.end_time) continue;
    if (!std::ranges::binary_search(chosen_, step.pulses.begin + row)) continue;
    rows.push_back(row);
    groups_.push_back({0, 1, facts.first_time, facts.end_time, -1});
  }
  if (step.last) device_groups_ = queue.upload_all(staged_groups_, groups_);
  if (rows.empty()) return;
  std::byte* const resident = queue.memory().resident;
  const Range kept{first_kept, length_of(groups_)};
  const Index count = step.pulses.size();
  launch(queue.stream(), KeepFramesKernel{queue.upload_all(rows_, rows),
                                          {frames.batch.samples, {count, samples_.shape[1]}},
                                          {frames.batch.places, {count, places_.shape[1]}},
                                          {frames.batch.sent, {count, sent_.shape[1]}},
                                          samples_.in(resident).part(kept),
                                          places_.in(resident).part(kept),
                                          sent_.in(resident).part(kept)});
}

void LagErrors::solve(SolveLagsKernel solver, const AddProductsKernel& products,
                      std::byte* resident, Stream& stream) const {
  const Index kept = length_of(groups_);
  if (kept < kFewestFrames) return launch(stream, solver);
  const View<LagUnknown, 2> unknowns = unknowns_.in(resident);
  solver.factors = factors_.in(resident);
  solver.unknowns = unknowns;
  launch(stream, solver);

  AddProductsKernel frames = products;
  frames.batch = {.samples = samples_.in(resident),
                  .sent = sent_.in(resident),
                  .places = places_.in(resident),
                  .inverse_powers = products.batch.inverse_powers,
                  .groups = device_groups_,
                  .pulses = static_cast<int>(kept)};
  const auto take = [&](InfluenceSample sample) {
    launch(stream,
           SumInfluencesKernel{frames, sample, solver.factors, unknowns, residuals_.in(resident),
                               influences_.in(resident), sums_.in(resident)});
    launch(stream, JoinInfluencesKernel{sums_.in(resident), sample, solver.grid.decode, unknowns});
  };
  const InfluenceSample first{static_cast<int>(std::min(sizes_.sample, kept))};
  InfluenceSample second = first;
  take(first);
  if (first.frames < std::min(kLoneSample, kept) && sizes_.gate_reach > 0) {
    second = {static_cast<int>(std::min(kLoneSample, kept)), wants_more_.in(resident)};
    launch(stream,
           FindLoneExcessKernel{unknowns, job_.geometry.shown, static_cast<double>(first.frames),
                                wants_more_.in(resident)});
    take(second);
  }
  launch(stream, ScaleVariancesKernel{unknowns,
                                      first.frames,
                                      second,
                                      sizes_.lag_reach,
                                      sizes_.gate_reach,
                                      {solver.variance, {job_.geometry.shown, unknowns.shape[0]}},
                                      solver.background_variance});
}

}  // namespace gpuproc
