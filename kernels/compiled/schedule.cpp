#include "kernels/compiled/schedule.hpp"

namespace gpuproc::compiled {
namespace {

/// Float sums of more pulses than this would lose precision.
constexpr Index kPulsesPerSum = 128;
constexpr Index kPulsesInScratch = 32;
/// Each kernel then runs long enough to hide its start and its last wave.
constexpr Index kScratchValues = 512 * kMiB / sizeof(Complex64);
/// Kernels count rows with an int.
constexpr Index kMostGates = Index{1} << 24;

}  // namespace

Schedule::Schedule(const Plan& plan, Index processors, Index pulses, Index gates, bool decimated)
    : plan_(plan), processors_(processors) {
  const Index rows = plan.split ? Index{plan.ways} * plan.scratch_stride() : 0;
  const Index products = decimated ? plan.samples : 0;
  const bool own_codes = plan.chirp || plan.codes_per_pulse() > 1 || plan.paired_code;
  // Short rows take as many pulses as hide a launch.
  const Index deepest = std::max(kPulsesPerSum, kMiB / plan.bins);
  pulses_ = std::clamp<Index>(pulses, 1, rows + products > 0 ? kPulsesInScratch : deepest);
  const Index room =
      rows + products > 0 ? kScratchValues / (pulses_ * (rows + products)) : kMostGates;
  gates_ = std::clamp<Index>(gates, 1, std::max<Index>(room, 1));
  rows_ = pulses_ * gates_ * rows;
  products_ = pulses_ * gates_ * products;
  codes_ = own_codes && !decimated ? pulses_ * plan.code_values() : 0;
}

Schedule::Slices Schedule::next_slices(Range left, Index period) const {
  // A slice needs enough blocks that few are lost in sharing them out.
  constexpr Index kFewestBlocks = 8;
  const bool sums = plan_.yield == Yield::sums;
  const Index longest = sums ? std::min(pulses_, kPulsesPerSum) : pulses_;
  const Index in_period = std::min(left.size(), period - left.begin % period);
  const Index length = divide_up(in_period, divide_up(in_period, longest));
  const bool are_periods = length == period;
  const Index most =
      sums && rows_ + products_ == 0 ? processors_ * plan_.blocks / kFewestBlocks : 1;
  const Index fitting = std::min(are_periods ? left.size() : in_period, pulses_) / length;
  return {length, std::max<Index>(1, std::min(fitting, most)), are_periods};
}

void Schedule::run(const PulseBatch& batch, const Tables& tables, Complex64* scratch,
                   const Results& results, const Launcher& launcher) const {
  Complex64* products = scratch + rows_;
  Complex64* codes = products + products_;
  const Index code_values = plan_.code_values();
  const Index tiles = divide_up(batch.gates, gates_);
  const Index sums_of_period = batch.gates * plan_.bins;
  for (Range pulses; pulses.end < batch.pulses;) {
    const Slices slices = next_slices({pulses.end, batch.pulses}, results.period);
    pulses = shifted({0, slices.length * slices.count}, pulses.end);
    for (Index i = 0; i < tiles; ++i) {
      const Range gates = share({0, batch.gates}, tiles, i);
      const PulseBatch tile = batch.part(pulses, gates);
      Job job{.samples = tile.samples,
              .sample_stride = tile.sample_stride,
              .gate_offsets = tile.gate_offsets,
              .codes = tile.codes,
              .code_stride = tile.code_length,
              .weights = tile.weights,
              .weight_stride = tile.weight_stride,
              .gates = static_cast<int>(tile.gates),
              .pulses = static_cast<int>(slices.length),
              .tables = tables,
              .scratch = codes,
              .results = results,
              .peak_stride = plan_.yield == Yield::pulse_peaks ? batch.gates : 0,
              .first_pulse = static_cast<int>(pulses.begin),
              .slices = static_cast<int>(slices.count),
              .sum_stride = slices.are_periods ? sums_of_period : 0};
      if (plan_.yield == Yield::sums) {
        job.results.sums +=
            pulses.begin / results.period * sums_of_period + gates.begin * plan_.bins;
      } else {
        job.results.peaks += pulses.begin * job.peak_stride + gates.begin;
      }
      if (products_ > 0) {
        launcher.decimate(tile, products);
        job.samples = products;
        job.sample_stride = tile.gates * plan_.samples;
        job.gate_offsets = nullptr;
        job.codes = tables.factors;
        job.code_stride = 0;
      } else if (codes_ > 0) {
        if (i == 0) {
          launcher.launch(Stage::codes, divide_up(tile.pulses * code_values, kColumnThreads), job);
        }
        job.codes = codes;
        job.code_stride = code_values;
      }
      job.scratch = scratch;
      run_tile(job, launcher);
    }
  }
}

void Schedule::run_tile(const Job& job, const Launcher& launcher) const {
  const Index columns =
      divide_up(plan_.row_bins(), kColumnsPerBlock) * divide_up(job.gates, kGatesPerBlock);
  const Index steps = Index{plan_.groups(job.gates)} * job.pulses;
  if (plan_.split) launcher.launch(Stage::split, columns * job.pulses, job);
  launcher.launch(Stage::rows, std::min(steps, processors_ * plan_.blocks / job.slices), job);
  if (plan_.joins()) launcher.launch(Stage::join, columns, job);
}

}  // namespace gpuproc::compiled
