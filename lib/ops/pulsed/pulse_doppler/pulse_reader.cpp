#include "ops/pulsed/pulse_doppler/pulse_reader.hpp"

#include <cmath>
#include <cstring>

#include "kernels/pulse_doppler/kernel.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"

namespace gpuproc {

bool PulseReader::has_one_code(const PulseTrain& train) {
  return !train.echo_holds_tx && train.tx_start(0) == train.tx_start(train.pulse_count - 1);
}

bool PulseReader::has_short_samples(const Periods& periods) {
  const PulseTrain& train = periods.train();
  return dynamic_cast<const DenseSource*>(train.echo.get()) != nullptr && !train.cleaning &&
         !train.usable && train.echo->encoding() == Encoding{Scalar::int16, false, 4, 0, 2} &&
         periods.all_windows()->stretches().size() == 1;
}

Index PulseReader::sample_bytes(const Periods& periods) {
  return has_short_samples(periods) ? sizeof(ShortSample) : sizeof(Complex64);
}

PulseReader::PulseReader(const Periods& periods, std::vector<float> window, ThreadPool& pool)
    : periods_(periods),
      window_(std::move(window)),
      pool_(pool),
      short_echo_(has_short_samples(periods)
                      ? dynamic_cast<const DenseSource*>(periods.train().echo.get())
                      : nullptr) {
  if (!has_one_code(periods.train())) return;
  one_code_.resize(periods.train().code_length);
  one_code_is_valid_ = load_code(periods.train(), 0, one_code_.data());
  if (!one_code_is_valid_) std::ranges::fill(one_code_, Complex64{});
}

bool PulseReader::load_code(const PulseTrain& train, Index pulse, Complex64* code) const {
  double energy = read_code(train, pulse, code);
  if (energy > 0 && !window_.empty()) {
    apply_window(code, window_.data(), train.code_length);
    energy = energy_of(code, train.code_length);
  }
  if (energy > 0) scale_code(code, 1 / std::sqrt(energy), false, train.code_length);
  return energy > 0;
}

bool PulseReader::load_samples(Index pulse, const GateTile& tile, bool judged,
                               std::byte* out) const {
  const PulseTrain& train = periods_.train();
  // A pulse is judged by all gates, or the result would depend on how they are split.
  const bool whole = tile.samples == periods_.all_windows();
  if (!whole && !judged && !was_received(train, *periods_.all_windows(), pulse)) return false;
  const Index count = tile.samples->samples();
  if (short_echo_ != nullptr) {
    short_echo_->read_stored(shifted(tile.samples->stretches().front(), train.echo_start(pulse)),
                             out);
    return !whole || std::any_of(out, out + count * sizeof(ShortSample),
                                 [](std::byte b) { return b != std::byte{0}; });
  }
  auto* samples = reinterpret_cast<Complex64*>(out);
  tile.samples->read(*train.echo, train.echo_start(pulse), samples);
  return !whole || (all_finite(samples, count) && !all_zero(samples, count));
}

void PulseReader::clean(Index pulse, const GateTile& tile, const CleanPeriod& period,
                        Complex64* samples) const {
  for (const Range stretch : tile.samples->stretches()) {
    period.subtract(shifted(stretch, periods_.train().echo_start(pulse)), samples);
    samples += stretch.size();
  }
}

void PulseReader::open_periods(Range numbers, Range gates, bool restart) {
  const PulseTrain& train = periods_.train();
  std::erase_if(known_, [&](const auto& known) {
    return known.first < numbers.begin || known.first >= numbers.end;
  });
  for (Index number = numbers.begin; number < numbers.end; ++number) {
    Period& period = known_[number];
    period.valid.resize(periods_.pulses(number).size());
    period.judged.resize(period.valid.size());
  }
  if (!train.usable && !train.cleaning) return;
  pool_.for_each(numbers.size(), [&](Index i) {
    Period& period = known_.at(numbers.begin + i);
    if (!period.cleaned)
      period.cleaned = std::make_shared<CleanPeriod>(train, periods_.pulses(numbers.begin + i));
    if (restart || !period.tally) period.tally.emplace(period.cleaned, gates);
  });
}

void PulseReader::read(Range pulses, const GateTile& tile, bool restart, Buffers to) {
  std::ranges::copy(one_code_, to.codes);
  if (pulses.empty()) return;
  const PulseTrain& train = periods_.train();
  const Index length = periods_.length();
  open_periods({pulses.begin / length, divide_up(pulses.end, length)}, tile.gates, restart);
  const bool cleans = train.usable || train.cleaning;
  const Index bytes = tile.samples->samples() * sample_bytes(periods_);
  const auto weights_of = [&](Index slot) {
    return to.weights != nullptr ? to.weights + slot * tile.gates.size() : nullptr;
  };
  std::vector<NoiseLevels::Sums> levels(cleans ? pulses.size() : 0);

  const auto load = [&](Index slot) {
    const Index pulse = pulses.begin + slot;
    Period& period = known_.at(pulse / length);
    char& valid = period.valid[pulse % length];
    const bool judged = std::exchange(period.judged[pulse % length], 1) != 0;
    std::byte* samples = to.samples + slot * bytes;
    Complex64* code = one_code_.empty() ? to.codes + slot * train.code_length : to.codes;
    const bool good =
        (judged ? valid != 0 : train.next_recorded(pulse) == pulse) &&
        (one_code_.empty() ? load_code(cleans ? period.cleaned->train() : train, pulse, code)
                           : one_code_is_valid_) &&
        load_samples(pulse, tile, judged, samples);
    valid = good ? 1 : 0;
    if (!good) {
      std::memset(samples, 0, bytes);
      if (one_code_.empty()) std::fill_n(code, train.code_length, Complex64{});
      if (to.weights != nullptr) std::fill_n(weights_of(slot), tile.gates.size(), 0.0F);
    } else if (cleans) {
      clean(pulse, tile, *period.cleaned, reinterpret_cast<Complex64*>(samples));
      if (to.weights != nullptr) period.tally->weigh(pulse, code, nullptr, weights_of(slot));
      levels[slot] = period.tally->measure(pulse);
    }
  };
  pool_.for_each_piece(pulses.size(), divide_up(128 * kKiB, bytes), [&](Range slots) {
    for (Index slot = slots.begin; slot < slots.end; ++slot) load(slot);
  });
  for (Index slot = 0; cleans && slot < pulses.size(); ++slot) {
    Period& period = known_.at((pulses.begin + slot) / length);
    if (period.valid[(pulses.begin + slot) % length] != 0)
      period.tally->add(weights_of(slot), 1, levels[slot]);
  }
}

}  // namespace gpuproc
