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
  return train.echo->stored_order() == Order::row_major && !train.cleaning && !train.usable &&
         train.echo->encoding() == Encoding{Scalar::int16, false, 4, 0, 2} &&
         periods.all_windows()->stretches().size() == 1;
}

Index PulseReader::sample_bytes(const Periods& periods) {
  return has_short_samples(periods) ? sizeof(ShortSample) : sizeof(Complex64);
}

PulseReader::PulseReader(const Periods& periods, std::vector<float> window, ThreadPool& pool)
    : periods_(periods),
      window_(std::move(window)),
      pool_(pool),
      short_echo_(has_short_samples(periods) ? periods.train().echo.get() : nullptr) {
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
    const Range flat = shifted(tile.samples->stretches().front(), train.echo_start(pulse));
    for_each_box(short_echo_->shape(), flat, [&](const Box& box, Index before) {
      short_echo_->read_stored(box, out + before * sizeof(ShortSample));
    });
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

NoiseLevels::Sums PulseReader::load(Index pulse, const GateTile& tile, Buffers to) {
  const PulseTrain& train = periods_.train();
  Period& period = known_.at(pulse / periods_.length());
  const Index place = pulse % periods_.length();
  const bool judged = std::exchange(period.judged[place], 1) != 0;
  const bool may_be_valid = judged ? period.valid[place] != 0 : train.next_recorded(pulse) == pulse;
  const auto has_code = [&] {
    if (!one_code_.empty()) return one_code_is_valid_;
    return load_code(period.cleaned ? period.cleaned->train() : train, pulse, to.codes);
  };
  period.valid[place] =
      may_be_valid && has_code() && load_samples(pulse, tile, judged, to.samples) ? 1 : 0;
  if (period.valid[place] == 0) {
    std::memset(to.samples, 0, tile.samples->samples() * sample_bytes(periods_));
    if (one_code_.empty()) std::fill_n(to.codes, train.code_length, Complex64{});
    return {};
  }
  if (!period.cleaned) return {};
  clean(pulse, tile, *period.cleaned, reinterpret_cast<Complex64*>(to.samples));
  if (to.weights != nullptr) period.tally->weigh(pulse, to.codes, nullptr, to.weights);
  return period.tally->measure(pulse);
}

void PulseReader::read(Range pulses, const GateTile& tile, bool restart, Buffers to) {
  std::ranges::copy(one_code_, to.codes);
  if (pulses.empty()) return;
  const Index length = periods_.length();
  open_periods({pulses.begin / length, divide_up(pulses.end, length)}, tile.gates, restart);
  const Index bytes = tile.samples->samples() * sample_bytes(periods_);
  const Index code_stride = one_code_.empty() ? periods_.train().code_length : 0;
  const auto buffers_of = [&](Index slot) {
    return Buffers{to.samples + slot * bytes, to.codes + slot * code_stride,
                   to.weights != nullptr ? to.weights + slot * tile.gates.size() : nullptr};
  };
  std::vector<NoiseLevels::Sums> levels(pulses.size());
  pool_.for_each_piece(pulses.size(), divide_up(128 * kKiB, bytes), [&](Range slots) {
    for (Index slot = slots.begin; slot < slots.end; ++slot) {
      levels[slot] = load(pulses.begin + slot, tile, buffers_of(slot));
    }
  });
  for (Index slot = 0; slot < pulses.size(); ++slot) {
    Period& period = known_.at((pulses.begin + slot) / length);
    if (!period.tally || period.valid[(pulses.begin + slot) % length] == 0) continue;
    period.tally->add(buffers_of(slot).weights, 1, levels[slot]);
  }
}

}  // namespace gpuproc
