#include "ops/pulsed/detection/residual.hpp"

#include <numeric>

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {
namespace {

/// A matrix whose boxes a function fills.
class ComputedRows final : public Source {
 public:
  using Fill = std::function<void(Range rows, Range columns, Complex64*)>;

  ComputedRows(const std::string& name, const Shape& shape, Fill fill)
      : Source({name, shape, native_encoding(ElementType::complex64)}), fill_(std::move(fill)) {}

  void read(const Box& box, ElementType /*type*/, std::byte* out) const override {
    fill_(shifted({0, box.count[0]}, box.start[0]), shifted({0, box.count[1]}, box.start[1]),
          reinterpret_cast<Complex64*>(out));
  }

 private:
  Fill fill_;
};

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

void Residual::subtract(Index key, Echo echo) {
  restore(key);
  changes_.push_back(echo.track.samples(period, Echo::kSkirt));
  echoes_[key] = std::move(echo);
}

void Residual::restore(Index key) {
  if (const auto gone = echoes_.extract(key))
    changes_.push_back(gone.mapped().track.samples(period, Echo::kSkirt));
}

bool Residual::has_changed(Index since, Range delays) const {
  return std::any_of(changes_.begin() + since, changes_.end(), [&](Range changed) {
    const Range senders = period.train.places.reaching(period.numbers.back(), delays, changed);
    const bool by_others = period.train.places.is_stream && !senders.empty();
    return by_others || !intersect(changed, delays).empty();
  });
}

void Residual::subtract_echoes(std::span<const Index> numbers, Range delays,
                               Complex64* rows) const {
  const PulsePlaces& places = period.train.places;
  for (const auto& [key, echo] : echoes_) {
    const Range reached = echo.track.samples(period, Echo::kSkirt);
    if (!places.is_stream && intersect(reached, delays).empty()) continue;
    Replicas replicas(period, echo);
    for (Index row = 0; row < length_of(numbers); ++row) {
      // In a stream, a pulse's samples may hold the echoes of other pulses too.
      const Range senders = places.reaching(numbers[row], delays, reached);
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
                   narrowed(amplitude * replica.phase * -1.0), common.size(),
                   rows + row * delays.size() + (common.begin - delays.begin));
      }
    }
  }
}

void Residual::hold(Range pulses, Range delays) {
  pulses_ = pulses;
  delays_ = delays;
  version_of_left_ = -1;
  received_.resize(pulses.size() * delays.size());
  unusable_.clear();
  const auto row_of = [&](Index pulse) {
    return &received_[(pulse - pulses.begin) * delays.size()];
  };
  for (Range run{pulses.begin, pulses.begin}; run.end < pulses.end; run.begin = run.end) {
    const Index first = period.numbers[run.begin];
    while (run.end < pulses.end && period.numbers[run.end] == first + run.size()) ++run.end;
    period.samples->read(shifted({0, run.size()}, first), delays,
                         {row_of(run.begin), {run.size(), delays.size()}});
  }
  for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse)
    unusable_.push_back(clear_unusable(row_of(pulse), delays));
}

const std::vector<Complex64>& Residual::held_less_echoes() {
  if (echoes_.empty()) return received_;
  if (std::exchange(version_of_left_, version()) == version()) return left_;
  left_ = received_;
  subtract_echoes(std::span(period.numbers).subspan(pulses_.begin, pulses_.size()), delays_,
                  left_.data());
  for (Index row = 0; row < pulses_.size(); ++row) {
    for (const Range run : unusable_[row])
      std::fill_n(&left_[row * delays_.size() + run.begin - delays_.begin], run.size(),
                  Complex64{});
  }
  return left_;
}

void Residual::for_each_row(Range delays, const std::function<void(Index, const Row&)>& visit) {
  // A fit moves a little, and its gates are then searched again.
  constexpr Index kMargin = 48;
  const Range wider{delays.begin - kMargin, delays.end + kMargin};
  const Index row_bytes = 2 * wider.size() * Index{sizeof(Complex64)};
  const Index batch = std::max<Index>(1, period.recording.cache_bytes * 3 / 4 / row_bytes);
  for (Index pulse = 0; pulse < period.pulses();) {
    if (!contains(delays_, delays) || pulses_.begin != pulse)
      hold(intersect({0, period.pulses()}, {pulse, pulse + batch}), wider);
    const Complex64* samples = held_less_echoes().data();
    for (; pulse < pulses_.end; ++pulse, samples += delays_.size())
      visit(pulse, {samples, delays_.begin, unusable_[pulse - pulses_.begin]});
  }
}

void Residual::release() {
  pulses_ = delays_ = {};
  received_ = std::vector<Complex64>();
  left_ = std::vector<Complex64>();
  period.release();
}

void Residual::read_samples(Range pulses, Range delays, Complex64* out) {
  const std::scoped_lock lock(mutex_);
  if (pulses_.size() < period.scheduled.size() || !contains(delays_, delays)) {
    period.samples->read(pulses, delays, {out, {pulses.size(), delays.size()}});
    std::vector<Index> numbers(pulses.size());
    std::iota(numbers.begin(), numbers.end(), pulses.begin);
    subtract_echoes(numbers, delays, out);
    return;
  }
  const std::vector<Complex64>& held = held_less_echoes();
  for (Index number = pulses.begin; number < pulses.end; ++number, out += delays.size()) {
    const Index row = number - period.scheduled.begin;
    std::copy_n(&held[row * delays_.size() + delays.begin - delays_.begin], delays.size(), out);
    for (const Range run : unusable_[row]) {
      const Range lost = intersect(run, delays);
      if (!lost.empty())
        std::fill_n(out + (lost.begin - delays.begin), lost.size(), Complex64{kMissing, kMissing});
    }
  }
}

void Residual::read_codes(Range pulses, Range samples, Complex64* out) {
  const std::scoped_lock lock(mutex_);
  for (Index number = pulses.begin; number < pulses.end; ++number, out += samples.size()) {
    const auto found = std::ranges::lower_bound(period.numbers, number);
    if (found == period.numbers.end() || *found != number) {
      std::fill_n(out, samples.size(), Complex64{});
      continue;
    }
    std::copy_n(period.code(found - period.numbers.begin()) + samples.begin, samples.size(), out);
    scale_code(out, 1, period.recording.setup.tx_is_conjugate, samples.size());
  }
}

PulseTrain Residual::train(std::vector<Index> delays, Index margin) {
  const PulseTrain& whole = period.train;
  const Range scheduled = period.scheduled;
  const auto [nearest, farthest] = std::ranges::minmax(delays);
  const Range row{nearest - margin, farthest + period.length + margin};
  for (Index& delay : delays) delay -= row.begin;
  const auto echo = std::make_shared<ComputedRows>(
      whole.echo.name(), Shape{scheduled.size(), row.size()},
      [this, first = scheduled.begin, row](Range rows, Range columns, Complex64* out) {
        read_samples(shifted(rows, first), shifted(columns, row.begin), out);
      });
  // A code of zeros makes a search of some gates leave out the same pulses as that of all did.
  const bool shares_code = whole.has_one_code && period.pulses() == scheduled.size();
  const auto tx = std::make_shared<ComputedRows>(
      whole.tx.name(), Shape{shares_code ? 1 : scheduled.size(), period.length},
      [this, first = scheduled.begin](Range rows, Range columns, Complex64* out) {
        read_codes(shifted(rows, first), columns, out);
      });
  const EchoAxes axes{EchoAxis::pulse, EchoAxis::sample};
  PulseTrain own = make_train({echo, axes}, {tx, axes}, {.delays = std::move(delays)}, {});
  own.marks_unusable = whole.has_unusable();
  if (!whole.places.is_stream) own.period = whole.period;
  own.time = [&whole, first = scheduled.begin](Index pulse) {
    return whole.time(first + pulse) - whole.time(first);
  };
  return own;
}

}  // namespace gpuproc::detect
