#include "ops/pulsed/cleaning/outliers.hpp"

#include "core/random.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"
#include "ops/pulsed/statistics.hpp"

namespace gpuproc {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

/// All recorded pulses, or one from each of kMostPulses equal shares of them. Its place in the
/// share is random, since a fixed one could fall in step with a cycle of codes.
std::vector<Index> pulses_to_judge_by(const PulseTrain& train, Range pulses) {
  Index recorded = 0;
  for_each_recorded_batch(train, pulses, [&](Range batch) { recorded += batch.size(); });
  const Index count = std::min(recorded, OutlierLimits::kMostPulses);
  const RandomField random(0);
  std::vector<Index> chosen;
  Index before = 0;
  for_each_recorded_batch(train, pulses, [&](Range batch) {
    while (length_of(chosen) < count) {
      const Range some = share({0, recorded}, count, length_of(chosen));
      const Index place =
          some.begin + static_cast<Index>(random.bits(length_of(chosen)) % some.size()) - before;
      if (place >= batch.size()) break;
      chosen.push_back(batch.begin + place);
    }
    before += batch.size();
  });
  return chosen;
}

}  // namespace

WindowPowers::WindowPowers(const CleanPeriod& period, std::span<const Index> delays, Index length)
    : period_(period),
      delays_(delays.begin(), delays.end()),
      length_(length),
      windows_(delays, length) {}

std::vector<float> WindowPowers::read(Index pulse) const {
  std::vector<Complex64> packed(windows_.samples());
  Complex64* next = packed.data();
  for (const Range stretch : windows_.stretches()) {
    const Range wanted = shifted(stretch, period_.train().echo_start(pulse));
    const Range held = intersect(wanted, recorded_with(period_.train(), pulse));
    if (!held.empty()) {
      Complex64* samples = next + (held.begin - wanted.begin);
      read_flat(*period_.train().echo, held, samples);
      period_.subtract(held, samples);
      zero_non_finite(samples, held.size());
    }
    next += stretch.size();
  }
  return of(pulse, packed.data());
}

std::vector<float> WindowPowers::of(Index pulse, const Complex64* packed) const {
  const PulseTrain& train = period_.train();
  const Index origin = train.echo_start(pulse);
  const Range all{windows_.stretches().front().begin, windows_.stretches().back().end};
  const std::vector<Range> runs =
      usable_runs(train, intersect(shifted(all, origin), recorded_with(train, pulse)));
  const RunningPower running(packed, windows_.samples());
  std::vector<float> powers(delays_.size());
  for (std::size_t i = 0; i < powers.size(); ++i) {
    Index count = 0;
    for_each_overlap(runs, shifted({0, length_}, origin + delays_[i]),
                     [&count](Range run) { count += run.size(); });
    const double sum = running.sum(shifted({0, length_}, windows_.offsets()[i]));
    powers[i] = count == 0 ? kNaN : static_cast<float>(sum / static_cast<double>(count));
  }
  return powers;
}

OutlierLimits::OutlierLimits(WindowPowers of)
    : powers(std::move(of)), limits_(powers.delays().size()) {
  const PulseTrain& train = powers.period().train();
  ThreadPool& pool = *train.cleaning->pool;
  const GateWindows gates(train.gates.delays, train.code_length);
  const std::vector<Index> pulses = pulses_to_judge_by(train, powers.period().pulses());
  const Index count = length_of(pulses);
  const Index windows = length_of(limits_);
  std::vector<float> all(count * windows, kNaN);
  pool.for_each(count, [&](Index i) {
    if (!is_valid(train, gates, pulses[i])) return;
    std::ranges::copy(powers.read(pulses[i]), all.begin() + i * windows);
  });
  const double factor = train.cleaning->options.outliers.value_or(0);
  pool.for_each_piece(windows, 64, [&](Range some) {
    std::vector<float> column(count);
    for (Index window = some.begin; window < some.end; ++window) {
      for (Index i = 0; i < count; ++i) column[i] = all[i * windows + window];
      limits_[window] = factor * median_of(column);
    }
  });
}

}  // namespace gpuproc
