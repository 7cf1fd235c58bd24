#include "ops/pulsed/cleaning/clean_period.hpp"

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"

namespace gpuproc {
namespace {

struct Totals {
  Complex128 samples{};
  Index sample_count = 0;
  Complex128 codes{};
  double code_energy = 0;
  Index pulses = 0;

  void add(const Totals& other) {
    samples = samples + other.samples;
    sample_count += other.sample_count;
    codes = codes + other.codes;
    code_energy += other.code_energy;
    pulses += other.pulses;
  }
};

/// Of a pulse's own usable samples; nothing if the pulse is not valid. One read serves both.
Totals totals_of(const PulseTrain& train, const GateWindows& gates, Index pulse,
                 std::vector<Complex64>& buffer) {
  constexpr Index kPiece = 16 * kKiB;
  buffer.resize(std::max(kPiece, train.code_length));
  Totals totals{.code_energy = read_code(train, pulse, buffer.data()), .pulses = 1};
  if (totals.code_energy == 0) return {};
  totals.codes = sum_of(buffer.data(), train.code_length);

  const Index origin = train.echo_start(pulse);
  const Range own = own_samples(train, pulse);
  const Range all{own.begin, std::max(own.end, origin + gates.stretches().back().end)};
  // Without word of the receiver's window, at least the code itself is no received data.
  const Index code_end = origin + (train.echo_holds_tx && !train.usable ? train.code_length : 0);
  bool finite = true;
  bool silent = true;
  for (Index i = 0; finite && i < divide_up(all.size(), kPiece); ++i) {
    const Range some = piece(all, kPiece, i);
    read_flat(*train.echo, some, buffer.data());
    const auto at = [&](Index position) { return &buffer[position - some.begin]; };
    for_each_overlap(gates.stretches(), shifted(some, -origin), [&](Range delays) {
      finite = finite && all_finite(at(origin + delays.begin), delays.size());
      silent = silent && all_zero(at(origin + delays.begin), delays.size());
    });
    const auto runs = finite_runs(usable_runs(train, intersect(some, own)), some, buffer.data());
    for (const Range side : {Range{own.begin, origin}, Range{code_end, own.end}}) {
      for_each_overlap(runs, side, [&](Range run) {
        if (run.empty()) return;
        totals.samples = totals.samples + sum_of(at(run.begin), run.size());
        totals.sample_count += run.size();
      });
    }
  }
  return finite && !silent ? totals : Totals();
}

Totals totals_of(const PulseTrain& train, Range pulses, ThreadPool& pool) {
  const GateWindows gates(train.gates.delays, train.code_length);
  const Index grain = divide_up(64 * kKiB, gates.samples() + 1024);
  Totals totals;
  std::vector<Totals> each;
  for_each_recorded_batch(train, pulses, [&](Range batch) {
    each.resize(batch.size());
    pool.for_each_piece(batch.size(), grain, [&](Range some) {
      std::vector<Complex64> buffer;
      for (Index i = some.begin; i < some.end; ++i) {
        each[i] = totals_of(train, gates, batch.begin + i, buffer);
      }
    });
    for (const Totals& one : each) totals.add(one);
  });
  return totals;
}

/// A code that went through the echo's converter has its offset too. That is so if taking the
/// offset away plainly lowers the code's energy.
bool code_has_offset(const PulseTrain& train, const Totals& totals, Complex128 offset) {
  const auto samples = static_cast<double>(totals.pulses * train.code_length);
  const double saved = 2 * (totals.codes * conj(offset)).re - samples * power(offset);
  return train.echo_holds_tx && saved > 0.01 * totals.code_energy;
}

}  // namespace

CleanPeriod::CleanPeriod(const PulseTrain& train, Range pulses) : train_(train), pulses_(pulses) {
  if (!train.cleaning) return;
  const Cleaning& cleaning = *train.cleaning;
  if (cleaning.options.remove_dc) {
    const Totals totals = totals_of(train, pulses, *cleaning.pool);
    const Complex128 mean =
        totals.samples * (1 / static_cast<double>(std::max<Index>(totals.sample_count, 1)));
    offset_ = narrowed(mean);
    if (code_has_offset(train, totals, mean)) {
      train_.tx = edited(train.tx, [offset = offset_](Range positions, Complex64* code) {
        if (!all_zero(code, positions.size())) subtract_offset(code, offset, positions.size());
      });
    }
  }
  if (cleaning.options.clutter) {
    clutter_.emplace(train_, pulses, *cleaning.options.clutter, offset_, *cleaning.pool);
  }
}

void CleanPeriod::subtract(const PulseTrain& usable, Range positions, Complex64* samples) const {
  if (!clutter_ && offset_.re == 0 && offset_.im == 0) return;
  subtract_offset(samples, offset_, positions.size());
  if (clutter_) clutter_->subtract(positions, samples);
  zero_outside(usable_runs(usable, positions), positions, samples);
}

}  // namespace gpuproc
