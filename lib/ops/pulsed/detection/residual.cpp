#include "ops/pulsed/detection/residual.hpp"

#include <numeric>

#include "device/cpu/host.hpp"
#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {
namespace {

/// An array whose boxes a function fills, given the range along each axis.
class ComputedRows final : public Source {
 public:
  using Fill = std::function<void(const std::vector<Range>& sides, Complex64*)>;

  ComputedRows(const std::string& name, const Shape& shape, Fill fill)
      : Source({name, shape, native_encoding(ElementType::complex64)}), fill_(std::move(fill)) {}

  void read(const Box& box, ElementType /*type*/, std::byte* out) const override {
    std::vector<Range> sides;
    sides.reserve(box.start.size());
    for (std::size_t i = 0; i < box.start.size(); ++i)
      sides.push_back(shifted({0, box.count[i]}, box.start[i]));
    fill_(sides, reinterpret_cast<Complex64*>(out));
  }

 private:
  Fill fill_;
};

Index pulses_in_piece(Range delays) {
  return std::max<Index>(1, kLeastCache * 3 / 8 / Index{sizeof(Complex64)} / delays.size());
}

Complex64* samples_of(const Buffer& buffer) { return reinterpret_cast<Complex64*>(buffer.get()); }

/// Sets the samples that are not finite to zero, and returns their delays.
std::vector<Range> clear_unusable(Complex64* row, Range delays) {
  std::vector<Range> runs;
  if (std::isfinite(inner_product(row, row, delays.size()).re)) return runs;
  for (Index delay = delays.begin; delay < delays.end; ++delay, ++row) {
    if (is_finite(*row)) continue;
    *row = {};
    if (runs.empty() || runs.back().end < delay) runs.push_back({delay, delay});
    ++runs.back().end;
  }
  return runs;
}

}  // namespace

Index Residual::Row::usable_in(Range delays) const {
  Index count = delays.size();
  for (const Range run : unusable) count -= intersect(run, delays).size();
  return count;
}

void Residual::look_at(std::vector<Complex128> values) {
  beam_ = unit_beam(std::move(values));
  pulses_ = {};
}

double Residual::beam_noise() const {
  return beam_.empty() ? 1 : period.recording.setup.receivers->noise.power_in(beam_);
}

Complex128 Residual::gain_of(const Subtracted& one, std::optional<Index> channel) const {
  if (one.gains.empty()) return {1, 0};
  if (channel) return one.gains[*channel];
  Complex128 sum{};
  for (std::size_t i = 0; i < beam_.size(); ++i) sum = sum + conj(beam_[i]) * one.gains[i];
  return sum;
}

void Residual::subtract(Index key, Echo echo, std::vector<Complex128> gains) {
  restore(key);
  if (gains.empty()) gains = beam_;
  changes_.push_back(echo.track.samples(period, Echo::kSkirt));
  echoes_.push_back({key, std::move(echo), std::move(gains), changes_.back()});
}

void Residual::restore(Index key) {
  const auto gone = std::ranges::find(echoes_, key, &Subtracted::key);
  if (gone == echoes_.end()) return;
  // Adding it back would round differently from a residual that is read again.
  if (gone - echoes_.begin() < taken_from_left_) taken_from_left_ = 0;
  changes_.push_back(gone->delays);
  echoes_.erase(gone);
}

bool Residual::has_changed(Index since, Range delays) const {
  return std::any_of(changes_.begin() + since, changes_.end(), [&](Range changed) {
    const Range senders = period.train.places.reaching(period.numbers.back(), delays, changed);
    const bool by_others = period.train.places.is_stream && !senders.empty();
    return by_others || !intersect(changed, delays).empty();
  });
}

bool Residual::may_reach(const Subtracted& one, Range delays) const {
  return period.train.places.is_stream || !intersect(one.delays, delays).empty();
}

void Residual::subtract_echoes(std::span<const Subtracted> echoes, std::span<const Index> numbers,
                               Range delays, Complex64* rows, std::optional<Index> channel) const {
  const PulsePlaces& places = period.train.places;
  for (const Subtracted& one : echoes) {
    if (!may_reach(one, delays)) continue;
    const Echo& echo = one.echo;
    Replicas replicas(period, echo);
    const Complex128 gain = gain_of(one, channel) * -1.0;
    for (Index row = 0; row < length_of(numbers); ++row) {
      // In a stream, a pulse's samples may hold the echoes of other pulses too.
      const Range senders = places.reaching(numbers[row], delays, one.delays);
      Index pulse =
          std::ranges::lower_bound(period.numbers, senders.begin) - period.numbers.begin();
      for (; pulse < period.pulses() && period.numbers[pulse] < senders.end; ++pulse) {
        const Replicas::Replica replica = replicas.of(pulse);
        const Index first =
            replica.first + places.origin(period.numbers[pulse]) - places.origin(numbers[row]);
        const Range common = intersect(delays, shifted({0, length_of(replica.samples)}, first));
        if (common.empty()) continue;
        const Complex128 amplitude = echo.amplitudes[echo.amplitudes.size() > 1 ? pulse : 0];
        add_scaled(&replica.samples[common.begin - first],
                   narrowed(amplitude * replica.phase * gain), common.size(),
                   rows + row * delays.size() + (common.begin - delays.begin));
      }
    }
  }
}

void Residual::in_pieces(Range pulses, Range delays,
                         const std::function<void(Range, Index)>& work) const {
  const Index size = pulses_in_piece(delays);
  period.in_parallel(divide_up(pulses.size(), size),
                     [&](Index i) { work(piece(pulses, size, i), i * size * delays.size()); });
}

/// Where the code is far longer than the gates reach, all fits and maps need nearly the same
/// samples.
Range Residual::worth_holding(Range delays) const {
  constexpr Index kBeyondGates = 192;
  const Range gates = hull_of(period.train.windows->stretches());
  const Range all{std::min(delays.begin, gates.begin - kBeyondGates),
                  std::max(delays.end, gates.end + kBeyondGates)};
  const Index bytes = capped_product(2 * Index{sizeof(Complex64)} * period.pulses(), all.size());
  const bool fits = bytes <= period.recording.cache_bytes * 3 / 4;
  return fits && 4 * all.size() <= 5 * delays.size() ? all : delays;
}

void Residual::hold(Range pulses, Range delays) {
  pulses_ = pulses;
  delays_ = delays;
  taken_from_left_ = 0;
  if (const Index samples = pulses.size() * delays.size(); samples > room_) {
    received_ = Buffer();
    left_ = Buffer();
    room_ = samples;
    received_ = allocate_host(room_ * Index{sizeof(Complex64)});
  }
  unusable_.resize(pulses.size());
  std::vector<Complex64> weights;
  weights.reserve(beam_.size());
  for (const Complex128 value : beam_) weights.push_back(narrowed(conj(value)));
  in_pieces(pulses_, delays_, [&](Range some, Index place) {
    const auto row_of = [&](Index pulse) {
      return samples_of(received_) + place + (pulse - some.begin) * delays.size();
    };
    for (Range run{some.begin, some.begin}; run.end < some.end; run.begin = run.end) {
      const Index first = period.numbers[run.begin];
      while (run.end < some.end && period.numbers[run.end] == first + run.size()) ++run.end;
      period.samples->read(shifted({0, run.size()}, first), delays,
                           {row_of(run.begin), {run.size(), delays.size()}}, weights);
    }
    for (Index pulse = some.begin; pulse < some.end; ++pulse)
      unusable_[pulse - pulses.begin] = clear_unusable(row_of(pulse), delays);
  });
}

const Complex64* Residual::held_less_echoes() {
  const auto reaches = [this](const Subtracted& one) { return may_reach(one, delays_); };
  if (std::ranges::none_of(echoes_, reaches)) return samples_of(received_);
  const Index done = std::exchange(taken_from_left_, length_of(echoes_));
  if (done == length_of(echoes_)) return samples_of(left_);
  if (!left_) left_ = allocate_host(room_ * Index{sizeof(Complex64)});
  in_pieces(pulses_, delays_, [&](Range some, Index place) {
    Complex64* row = samples_of(left_) + place;
    if (done == 0) std::copy_n(samples_of(received_) + place, some.size() * delays_.size(), row);
    subtract_echoes(std::span(echoes_).subspan(done),
                    std::span(period.numbers).subspan(some.begin, some.size()), delays_, row);
    for (Index pulse = some.begin; pulse < some.end; ++pulse, row += delays_.size()) {
      for (const Range run : unusable_[pulse - pulses_.begin])
        std::fill_n(row + (run.begin - delays_.begin), run.size(), Complex64{});
    }
  });
  return samples_of(left_);
}

void Residual::for_each_batch(Range delays,
                              const std::function<void(std::span<const Rows>)>& visit) {
  // A fit moves a little, and its gates are then searched again.
  constexpr Index kMargin = 48;
  const Range wider{delays.begin - kMargin, delays.end + kMargin};
  const Index size = pulses_in_piece(wider);
  const Index piece_bytes = 2 * size * wider.size() * Index{sizeof(Complex64)};
  const Index held = size * std::max<Index>(1, period.recording.cache_bytes * 3 / 4 / piece_bytes);
  for (Range pulses = piece({0, period.pulses()}, size, 0); !pulses.empty();) {
    if (!contains(delays_, delays) || !contains(pulses_, pulses))
      hold(piece({pulses.begin, period.pulses()}, held, 0), worth_holding(wider));
    const Complex64* samples = held_less_echoes();
    std::vector<Rows> batch;
    for (; !pulses.empty() && pulses.end <= pulses_.end &&
           length_of(batch) < 4 * period.workers() - 3;
         pulses = piece({pulses.end, period.pulses()}, size, 0)) {
      const Index row = pulses.begin - pulses_.begin;
      batch.push_back({pulses, samples + row * delays_.size(), delays_, &unusable_[row]});
    }
    visit(batch);
  }
}

void Residual::for_each_piece(Range delays, const std::function<void(const Rows&)>& work) {
  for_each_batch(delays, [&](std::span<const Rows> pieces) {
    period.in_parallel(length_of(pieces), [&](Index i) { work(pieces[i]); });
  });
}

void Residual::for_each_row(Range delays, const std::function<void(Index, const Row&)>& visit) {
  for_each_batch(delays, [&](std::span<const Rows> pieces) {
    for (const Rows& rows : pieces) {
      for (Index pulse = rows.pulses.begin; pulse < rows.pulses.end; ++pulse)
        visit(pulse, rows[pulse]);
    }
  });
}

bool Residual::holds_all_of(Range delays) const {
  return pulses_.size() == period.scheduled.size() && contains(delays_, delays);
}

void Residual::read_samples(Range pulses, Range delays, Complex64* out) {
  std::unique_lock lock(mutex_);
  if (!holds_all_of(delays)) {
    if (period.workers() > 1) lock.unlock();
    period.samples->read(pulses, delays, {out, {pulses.size(), delays.size()}}, {});
    std::vector<Index> numbers(pulses.size());
    std::iota(numbers.begin(), numbers.end(), pulses.begin);
    subtract_echoes(echoes_, numbers, delays, out);
    return;
  }
  const Rows held{pulses_, held_less_echoes(), delays_, unusable_.data()};
  lock.unlock();
  for (Index number = pulses.begin; number < pulses.end; ++number, out += delays.size()) {
    const Row row = held[number - period.scheduled.begin];
    std::copy_n(row.at(delays.begin), delays.size(), out);
    for (const Range run : row.unusable) {
      const Range lost = intersect(run, delays);
      if (!lost.empty())
        std::fill_n(out + (lost.begin - delays.begin), lost.size(), Complex64{kMissing, kMissing});
    }
  }
}

void Residual::read_channels(Range pulses, Range delays, View<Complex64, 3> out) {
  period.samples->read(pulses, delays, out);
  std::unique_lock lock(mutex_);
  if (period.workers() > 1) lock.unlock();
  std::vector<Index> numbers(pulses.size());
  std::iota(numbers.begin(), numbers.end(), pulses.begin);
  for (Index channel = 0; channel < out.shape[0]; ++channel)
    subtract_echoes(echoes_, numbers, delays, out[channel], channel);
}

SourcePtr Residual::source_of(Range delays) {
  const Index channels = period.train.channel_count();
  const auto fill = [this, channels, delays](const std::vector<Range>& sides, Complex64* out) {
    const Range pulses = shifted(sides[1], period.scheduled.begin);
    const Range some = shifted(sides[2], delays.begin);
    if (channels == 1) {
      // The threads that waited for one of them to do this could not help it.
      if (const std::scoped_lock lock(mutex_); holds_all_of(some)) held_less_echoes();
      return in_pieces(pulses, some,
                       [&](Range part, Index place) { read_samples(part, some, out + place); });
    }
    std::vector<Complex64> room(channels * pulses.size() * some.size());
    const View<Complex64, 3> all{room.data(), {channels, pulses.size(), some.size()}};
    read_channels(pulses, some, all);
    std::ranges::copy(all.part(sides[0]), out);
  };
  return std::make_shared<ComputedRows>(
      period.train.echo.name(), Shape{channels, period.scheduled.size(), delays.size()}, fill);
}

void Residual::read_codes(Range pulses, Range samples, Complex64* out) {
  const std::scoped_lock lock(mutex_);
  in_pieces(pulses, samples, [&](Range some, Index place) {
    Complex64* code = out + place;
    for (Index number = some.begin; number < some.end; ++number, code += samples.size()) {
      const auto found = std::ranges::lower_bound(period.numbers, number);
      if (found == period.numbers.end() || *found != number) {
        std::fill_n(code, samples.size(), Complex64{});
        continue;
      }
      std::copy_n(period.code(found - period.numbers.begin()) + samples.begin, samples.size(),
                  code);
      scale_code(code, 1, period.recording.setup.tx_is_conjugate, samples.size());
    }
  });
}

PulseTrain Residual::train(std::vector<Index> delays, Index margin) {
  const PulseTrain& whole = period.train;
  const Range scheduled = period.scheduled;
  const auto [nearest, farthest] = std::ranges::minmax(delays);
  const Range row{nearest - margin, farthest + period.length + margin};
  for (Index& delay : delays) delay -= row.begin;
  // A code of zeros makes a search of some gates leave out the same pulses as that of all did.
  const bool shares_code = whole.has_one_code && period.pulses() == scheduled.size();
  const auto tx = std::make_shared<ComputedRows>(
      whole.tx.name(), Shape{shares_code ? 1 : scheduled.size(), period.length},
      [this, first = scheduled.begin](const std::vector<Range>& sides, Complex64* out) {
        read_codes(shifted(sides[0], first), sides[1], out);
      });
  using enum EchoAxis;
  PulseTrain own =
      make_train({source_of(row), {channel, pulse, sample}, {0, whole.channel_count()}},
                 {tx, {pulse, sample}}, {.delays = std::move(delays)}, {});
  for (Index i = 1; i < whole.channel_count(); ++i) own.channels.push_back({i, {{i}}});
  own.marks_unusable = whole.has_unusable();
  if (!whole.places.is_stream) own.period = whole.period;
  own.time = [&whole, first = scheduled.begin](Index number) {
    return whole.time(first + number) - whole.time(first);
  };
  return own;
}

}  // namespace gpuproc::detect
