#include "ops/pulsed/feed/pulse_samples.hpp"

#include <cmath>
#include <utility>

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc {

double read_code(const PulseTrain& train, Index pulse, Complex64* code) {
  const Index start = train.tx_start(pulse);
  read_flat(*train.tx, {start, start + train.code_length}, code);
  const double energy = energy_of(code, train.code_length);
  return std::isfinite(energy) ? energy : 0;
}

bool was_received(const PulseTrain& train, const GateWindows& windows, Index pulse) {
  constexpr Index kAtOnce = 16 * kKiB;
  const Index start = train.echo_start(pulse);
  std::vector<Complex64> samples(std::min(kAtOnce, windows.samples()));
  bool silent = true;
  for (const Range stretch : windows.stretches()) {
    for (Index i = 0; i < divide_up(stretch.size(), kAtOnce); ++i) {
      const Range some = piece({start + stretch.begin, start + stretch.end}, kAtOnce, i);
      read_flat(*train.echo, some, samples.data());
      if (!all_finite(samples.data(), some.size())) return false;
      silent = silent && all_zero(samples.data(), some.size());
    }
  }
  return !silent;
}

bool is_valid(const PulseTrain& train, const GateWindows& windows, Index pulse) {
  std::vector<Complex64> code(train.code_length);
  return read_code(train, pulse, code.data()) > 0 && was_received(train, windows, pulse);
}

void for_each_recorded_batch(const PulseTrain& train, Range pulses,
                             const std::function<void(Range)>& visit) {
  constexpr Index kBatch = 512;
  while ((pulses.begin = train.next_recorded(pulses.begin)) < pulses.end) {
    const Range batch = piece(pulses, kBatch, 0);
    visit(batch);
    pulses.begin = batch.end;
  }
}

void for_each_valid_pulse(const PulseTrain& train, const GateWindows& windows, Range pulses,
                          ThreadPool& pool, const std::function<void(Index)>& visit) {
  for_each_recorded_batch(train, pulses, [&](Range batch) {
    std::vector<char> valid(batch.size());
    pool.for_each(batch.size(),
                  [&](Index i) { valid[i] = is_valid(train, windows, batch.begin + i) ? 1 : 0; });
    for (Index i = 0; i < batch.size(); ++i) {
      if (valid[i] != 0) visit(batch.begin + i);
    }
  });
}

std::vector<Range> finite_runs(const std::vector<Range>& runs, Range positions,
                               const Complex64* samples) {
  std::vector<Range> finite;
  for (const Range run : runs) {
    if (all_finite(samples + (run.begin - positions.begin), run.size())) {
      finite.push_back(run);
      continue;
    }
    for (Index at = run.begin; at < run.end; ++at) {
      if (!all_finite(samples + (at - positions.begin), 1)) continue;
      if (finite.empty() || finite.back().end != at) finite.push_back({at, at});
      ++finite.back().end;
    }
  }
  return finite;
}

void read_around_gates(const PulseTrain& train, Index pulse, Range delays, Complex64* out) {
  const Shape& shape = train.echo->shape();
  const Index start = train.echo_start(pulse);
  const Index row = is_vector(shape) ? element_count(shape) : shape.back();
  const Range wanted{start + delays.begin, start + delays.end};
  const Range held = intersect(wanted, {start / row * row, start / row * row + row});
  std::fill_n(out, delays.size(), Complex64{});
  if (held.empty()) return;
  read_flat(*train.echo, held, out + (held.begin - wanted.begin));
  zero_non_finite(out, delays.size());
}

double resolution_of(const Complex64* code, Index length) {
  std::vector<Complex64> unit(code, code + length);
  scale_code(unit.data(), 1 / std::sqrt(energy_of(code, length)), false, length);
  const auto height = [&](Index lag) {
    return std::sqrt(power(inner_product(unit.data() + lag, unit.data(), length - lag)));
  };
  Index above = 0;
  Index below = 1;
  while (below < length && height(below) > 0.5)
    above = std::exchange(below, std::min(2 * below, length));
  while (below - above > 1) {
    const Index middle = (above + below) / 2;
    (height(middle) > 0.5 ? above : below) = middle;
  }
  return 2 * (static_cast<double>(above) + (height(above) - 0.5) / (height(above) - height(below)));
}

}  // namespace gpuproc
