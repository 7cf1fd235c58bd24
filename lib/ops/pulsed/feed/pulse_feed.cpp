#include "ops/pulsed/feed/pulse_feed.hpp"

#include <cmath>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"

namespace gpuproc {
namespace {

constexpr Index kSamplesPerTask = 16 * kKiB;

struct InputFields {
  InputFields(Packing before, Index delays, Index gates, Index pulses, Index code_length,
              Index most_samples)
      : packing(before),
        sample_stride(round_up(most_samples, 2)),
        gate_offsets(packing.add<Index>(delays)),
        gate_rows(packing.add<Index>(gates)),
        first_blocks(packing.add<Index>(pulses)),
        codes(packing.add<Complex64>(capped_product(pulses, code_length))),
        samples(packing.add<Complex64>(capped_product(pulses, sample_stride))) {}

  Packing packing;
  Index sample_stride;
  Field<Index> gate_offsets;
  Field<Index> gate_rows;
  Field<Index> first_blocks;
  Field<Complex64> codes;
  Field<Complex64> samples;
};

/// What cleaning adds to a step's input. It takes no room without cleaning.
struct CleaningFields {
  /// There are `rows` gates in all the `periods`, and at most `gates` in one.
  CleaningFields(Packing before, const PulseTrain& train, Index periods, Index rows, Index gates,
                 Index pulses)
      : packing(before), weight_stride(has_gate_weights(train) ? gates : 0) {
    if (train.cleaning) levels = packing.add<float>(2 * periods);
    if (weight_stride == 0) return;
    weights = packing.add<float>(capped_product(pulses, gates));
    scales = packing.add<float>(rows);
    kept = packing.add<Index>(rows);
  }

  Packing packing;
  Index weight_stride;
  Field<float> levels;
  Field<float> weights;
  Field<float> scales;
  Field<Index> kept;
};

template <class T>
Field<T> advanced(Field<T> field, Index count) {
  return {field.offset + count * Index{sizeof(T)}};
}

/// The gates that some periods of a step share.
struct GateSet {
  Range gates;
  std::shared_ptr<const GateWindows> windows;  ///< Of the delays that are decimated.
  std::vector<Index> rows;                     ///< With a Walk, which of them is each gate's own.
  Range places;                                ///< Of those delays, among the step's.
  Index first_gate = 0;                        ///< Among the step's.
};

GateSet make_gate_set(const Periods& periods, Range gates, const std::vector<GateSet>& earlier) {
  const PulseTrain& train = periods.train();
  const auto delays = std::span(train.gates.delays).subspan(gates.begin, gates.size());
  GateSet set{gates, periods.all_windows()};
  if (periods.walk().reach > 0) {
    const std::vector<Index> all = periods.walk().delays_around(delays);
    set.windows = std::make_shared<GateWindows>(all, train.code_length);
    for (const Index delay : delays)
      set.rows.push_back(std::ranges::lower_bound(all, delay) - all.begin());
  } else if (gates.size() < periods.gates()) {
    set.windows = std::make_shared<GateWindows>(delays, train.code_length);
  }
  if (!earlier.empty()) {
    set.places.begin = earlier.back().places.end;
    set.first_gate = earlier.back().first_gate + length_of(earlier.back().rows);
  }
  set.places.end = set.places.begin + length_of(set.windows->offsets());
  return set;
}

}  // namespace

PulseBatch PeriodPart::batch(const std::byte* input) const {
  return {.samples = samples.in(input),
          .sample_stride = sample_stride,
          .codes = codes.in(input),
          .gate_offsets = gate_offsets.in(input),
          .pulses = pulses,
          .gates = delays,
          .code_length = code_length,
          .decimation = decimation,
          .gate_step = gate_step,
          .weights = weight_stride > 0 ? weights.in(input).data : nullptr,
          .weight_stride = weight_stride};
}

Index PulseFeed::input_bytes(const Periods& periods, Tiling tiling, Packing before) {
  const Index pulses =
      std::min(tiling.depth, capped_product(periods.most_periods(tiling.rows), periods.length()));
  // A chunk has at most three sets of gates: the end of a period, whole ones, and a beginning.
  const Index gates = std::min(tiling.rows, 3 * periods.gates());
  const bool walks = periods.walk().reach > 0;
  const CleaningFields cleaning(before, periods.train(), periods.most_periods(tiling.rows),
                                tiling.rows, periods.most_gates(tiling.rows), pulses);
  return InputFields(cleaning.packing, walks ? 3 * periods.most_delays(tiling.rows) : gates,
                     walks ? gates : 0, pulses, periods.train().code_length,
                     periods.most_samples(tiling.rows))
      .packing.bytes();
}

void PulseFeed::reserve_for_cleaning(const Periods& periods, Tiling tiling, Packing& resident) {
  const Index periods_at_once =
      std::min(periods.most_periods(tiling.rows), divide_up(tiling.depth, periods.length()) + 1);
  const Index bytes =
      GateTally::bytes_for(periods.train(), periods.most_gates(tiling.rows), periods.length());
  if (bytes > 0) resident.add<std::byte>(capped_product(periods_at_once, bytes));
}

std::vector<std::shared_ptr<GateTally>> PulseFeed::tallies_for(const std::vector<PeriodPart>& parts,
                                                               bool begins_chunk) {
  const PulseTrain& train = periods_.train();
  if (!train.usable && !train.cleaning) return {};
  std::vector<std::shared_ptr<GateTally>> tallies(parts.size());
  pool_.for_each(length_of(parts), [&](Index i) {
    const Range pulses = periods_.pulses(parts[i].period);
    const bool measured = tally_ && tally_->period()->pulses() == pulses;
    tallies[i] =
        measured && !begins_chunk
            ? tally_
            : std::make_shared<GateTally>(
                  measured ? tally_->period() : std::make_shared<CleanPeriod>(train, pulses),
                  parts[i].gates);
  });
  tally_ = tallies.back();
  return tallies;
}

FedStep PulseFeed::read(Range rows, Index step, std::byte* input) {
  const PulseTrain& train = periods_.train();
  const Index gates = periods_.gates();
  const Index length = train.code_length;
  const Range of_chunk{periods_.pulses(rows.begin / gates).begin,
                       periods_.pulses((rows.end - 1) / gates).end};
  if (step == 0) next_pulse_ = of_chunk.begin;
  // A gap is passed without reading it, but each period needs a step in which to end.
  const Index last_of_period = periods_.pulses(next_pulse_ / periods_.length()).end - 1;
  const Range of_step =
      piece({std::min(train.next_recorded(next_pulse_), last_of_period), of_chunk.end}, depth_, 0);
  next_pulse_ = of_step.end;

  std::vector<PeriodPart> parts;
  std::vector<GateSet> sets;
  Index most_samples = 0;
  for (Index period = of_step.begin / periods_.length(); period * periods_.length() < of_step.end;
       ++period) {
    const Range some =
        intersect({0, gates}, {rows.begin - period * gates, rows.end - period * gates});
    if (sets.empty() || sets.back().gates != some)
      sets.push_back(make_gate_set(periods_, some, sets));
    most_samples = std::max(most_samples, sets.back().windows->samples());
    parts.push_back({.period = period,
                     .gates = some,
                     .first_row = period * gates + some.begin - rows.begin,
                     .last = periods_.pulses(period).end <= of_step.end,
                     .code_length = length,
                     .decimation = std::min(recipe_.decimation, length)});
  }
  const Index first_row = parts.front().first_row;
  const CleaningFields cleaning(before_, train, length_of(parts),
                                parts.back().first_row + parts.back().gates.size() - first_row,
                                periods_.most_gates(rows.size()), of_step.size());
  const std::vector<std::shared_ptr<GateTally>> tallies = tallies_for(parts, step == 0);
  const InputFields fields(cleaning.packing, sets.back().places.end,
                           sets.back().first_gate + length_of(sets.back().rows), of_step.size(),
                           length, most_samples);
  for (const GateSet& set : sets) {
    std::ranges::copy(set.windows->offsets(), fields.gate_offsets.in(input) + set.places.begin);
    std::ranges::copy(set.rows, fields.gate_rows.in(input) + set.first_gate);
  }

  std::vector<Pulse> pulses;
  auto set = sets.begin();
  for (PeriodPart& part : parts) {
    if (set->gates != part.gates) ++set;
    part.gate_offsets = advanced(fields.gate_offsets, set->places.begin);
    part.gate_rows = advanced(fields.gate_rows, set->first_gate);
    part.delays = set->places.size();
    part.gate_step = set->windows->step();
    const Index place = part.period - parts.front().period;
    part.weight_stride = cleaning.weight_stride;
    part.gate_scales = advanced(cleaning.scales, part.first_row - first_row);
    part.findings = {advanced(cleaning.kept, part.first_row - first_row),
                     advanced(cleaning.levels, 2 * place)};
    const Range all = periods_.pulses(part.period);
    const Range here = intersect(all, of_step);
    for (Index number = here.begin; number < here.end; ++number) {
      const Index slot = number - of_step.begin;
      pulses.push_back(
          {number, set->windows.get(), fields.samples.in(input) + slot * fields.sample_stride,
           fields.codes.in(input) + slot * length, tallies.empty() ? nullptr : tallies[place].get(),
           part.weight_stride > 0 ? cleaning.weights.in(input) + slot * part.weight_stride
                                  : nullptr});
      std::fill_n(pulses.back().weights, part.weight_stride, 0.0F);
      fields.first_blocks.in(input)[slot] =
          recipe_.without_pauses
              ? (number - all.begin) * divide_up(length, recipe_.decimation)
              : (train.time(number) - train.time(all.begin)) / recipe_.decimation;
    }
  }
  if (sets.back().windows != periods_.all_windows()) remember_verdicts_of(parts.back().period);

  const Index grain = divide_up(kSamplesPerTask, most_samples + length);
  pool_.for_each_piece(of_step.size(), grain, [&](Range slots) {
    for (Index slot = slots.begin; slot < slots.end; ++slot) load(pulses[slot]);
  });
  for (PeriodPart& part : parts) {
    const Range here = intersect(periods_.pulses(part.period), of_step);
    const Range kept =
        tally(std::span(pulses).subspan(here.begin - of_step.begin, here.size()), part);
    const Index slot = here.begin - of_step.begin + kept.begin;
    part.pulses = kept.size();
    part.sample_stride = fields.sample_stride;
    part.samples = advanced(fields.samples, slot * fields.sample_stride);
    part.codes = advanced(fields.codes, slot * length);
    part.first_blocks = advanced(fields.first_blocks, slot);
    part.weights = advanced(cleaning.weights, slot * part.weight_stride);
    if (part.last && !tallies.empty()) {
      tallies[part.period - parts.front().period]->write(part.findings, part.gate_scales, input);
    }
  }
  pool_.for_each_piece(of_step.size(), grain, [&](Range slots) {
    for (Index slot = slots.begin; slot < slots.end; ++slot) prepare(pulses[slot]);
  });
  return {std::move(parts), fields.packing.bytes(),
          step + 1 + divide_up(of_chunk.end - of_step.end, depth_)};
}

void PulseFeed::load(Pulse& pulse) {
  const PulseTrain& train = pulse.gates ? pulse.gates->period()->train() : periods_.train();
  // A pulse is judged by all gates, or the result would depend on how they are split.
  const bool whole = pulse.windows == periods_.all_windows().get();
  if (!whole && !received_at_all_gates(pulse.number)) return;
  const Index tx_start = train.tx_start(pulse.number);
  read_flat(*train.tx, {tx_start, tx_start + train.code_length}, pulse.code);
  if (!recipe_.window.empty()) apply_window(pulse.code, recipe_.window.data(), train.code_length);
  const double energy = energy_of(pulse.code, train.code_length);
  if (!std::isfinite(energy) || energy == 0) return;
  if (periods_.walk().reach == 0) {
    pulse.windows->read(*train.echo, train.echo_start(pulse.number), pulse.samples);
  } else {
    Complex64* packed = pulse.samples;
    for (const Range stretch : pulse.windows->stretches()) {
      read_around_gates(train, pulse.number, stretch, packed);
      packed += stretch.size();
    }
  }
  const Index count = pulse.windows->samples();
  if (whole && (!all_finite(pulse.samples, count) || all_zero(pulse.samples, count))) return;
  pulse.energy = energy;
  if (pulse.gates != nullptr) clean(pulse);
}

void PulseFeed::clean(Pulse& pulse) const {
  const PulseTrain& train = periods_.train();
  Complex64* packed = pulse.samples;
  for (const Range stretch : pulse.windows->stretches()) {
    const Range wanted = shifted(stretch, train.echo_start(pulse.number));
    const Range held = intersect(wanted, recorded_with(train, pulse.number));
    if (!held.empty()) pulse.gates->period()->subtract(held, packed + (held.begin - wanted.begin));
    packed += stretch.size();
  }
  if (pulse.weights != nullptr) {
    pulse.gates->weigh(pulse.number, pulse.code, pulse.samples, pulse.weights);
  }
  pulse.levels = pulse.gates->measure(pulse.number);
}

void PulseFeed::prepare(const Pulse& pulse) const {
  const Index length = periods_.train().code_length;
  if (pulse.energy > 0) {
    scale_code(pulse.code, pulse.scale, recipe_.conjugate, length);
  } else {
    std::fill_n(pulse.code, length, Complex64{});
    std::fill_n(pulse.samples, pulse.windows->samples(), Complex64{});
  }
}

void PulseFeed::remember_verdicts_of(Index period) {
  // Later pulses of a still longer period are judged again for each chunk.
  constexpr Index kMostVerdicts = kMiB;
  const Range pulses = piece(periods_.pulses(period), kMostVerdicts, 0);
  if (pulses == judged_) return;
  judged_ = pulses;
  verdicts_.assign(pulses.size(), Verdict::unknown);
}

bool PulseFeed::received_at_all_gates(Index pulse) {
  Verdict forgotten = Verdict::unknown;
  Verdict& verdict =
      pulse >= judged_.begin && pulse < judged_.end ? verdicts_[pulse - judged_.begin] : forgotten;
  if (verdict == Verdict::unknown) {
    verdict = was_received(periods_.train(), *periods_.all_windows(), pulse) ? Verdict::received
                                                                             : Verdict::lost;
  }
  return verdict == Verdict::received;
}

/// Of the codes from the next one to the end of its period.
double PulseFeed::tx_energy_after(const Pulse& last) const {
  const PulseTrain& train = last.gates ? last.gates->period()->train() : periods_.train();
  Index pulse = last.number + 1;
  const Index end = periods_.pulses(pulse / periods_.length()).end;
  std::vector<Complex64> code(train.code_length);
  double energy = 0;
  for (; (pulse = train.next_recorded(pulse)) < end; ++pulse)
    energy += read_code(train, pulse, code.data());
  return energy;
}

Range PulseFeed::tally(std::span<Pulse> pulses, PeriodPart& part) {
  part.first = valid_ == 0;
  Range kept;
  for (Index i = 0; i < length_of(pulses); ++i) {
    Pulse& pulse = pulses[i];
    if (pulse.energy == 0) continue;
    // Codes near an energy of 1 keep the powers within single precision, whatever tx's unit.
    pulse.scale = 1 / std::sqrt(pulse.energy);
    if (recipe_.coherent && valid_ == 0) {
      // The whole period's, since its first code may be far weaker than the rest.
      double energy = part.last ? 0 : tx_energy_after(pulses.back());
      for (const Pulse& other : pulses) energy += other.energy;
      coherent_scale_ = 1 / std::sqrt(energy);
    }
    if (recipe_.coherent) pulse.scale = coherent_scale_;
    ++valid_;
    energy_ += pulse.energy * pulse.scale * pulse.scale;
    if (pulse.gates != nullptr) pulse.gates->add(pulse.weights, pulse.energy, pulse.levels);
    kept = {kept.empty() ? i : kept.begin, i + 1};
  }
  part.valid = valid_;
  part.energy = energy_;
  if (part.last) {
    valid_ = 0;
    energy_ = 0;
  }
  return kept;
}

}  // namespace gpuproc
