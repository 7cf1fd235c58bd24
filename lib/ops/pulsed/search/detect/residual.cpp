#include "ops/pulsed/search/detect/residual.hpp"

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {
namespace {

/// Some delays of a period's scheduled pulses, as an echo with a row for each.
class ResidualRows final : public Source {
 public:
  ResidualRows(const Residual& residual, Range delays)
      : Source({residual.period().train.echo.name(),
                {residual.period().scheduled.size(), delays.size()},
                native_encoding(ElementType::complex64)}),
        residual_(residual),
        first_delay_(delays.begin) {}

  void read(const Box& box, ElementType /*type*/, std::byte* out) const override {
    residual_.read(shifted({0, box.count[0]}, residual_.period().scheduled.begin + box.start[0]),
                   shifted({0, box.count[1]}, first_delay_ + box.start[1]),
                   {reinterpret_cast<Complex64*>(out), {box.count[0], box.count[1]}});
  }

 private:
  const Residual& residual_;
  Index first_delay_;
};

/// The tx of a period's scheduled pulses. Those that are not valid are zero, so that a search of
/// some gates leaves out the same pulses as that of all.
SourcePtr valid_codes(const Period& period) {
  std::vector<Complex64> codes(period.scheduled.size() * period.length);
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    Complex64* code = &codes[(period.numbers[pulse] - period.scheduled.begin) * period.length];
    std::copy_n(period.code(pulse), period.length, code);
    if (period.grid.options.no_conjugate) scale_code(code, 1, true, period.length);
  }
  return memory_source(period.train.tx.name(), {period.scheduled.size(), period.length},
                       std::move(codes));
}

}  // namespace

void Residual::read(Range pulses, Range delays, View<Complex64, 2> out) const {
  period_.samples->read(pulses, delays, out);
  const PulsePlaces& places = period_.train.places;
  const Index width = period_.length + 2 * Echo::kSkirt;
  // In a stream, a pulse's samples may hold the echoes of other pulses too.
  for (Index row = 0; row < pulses.size(); ++row) {
    const Range wanted = shifted(delays, places.origin(pulses.begin + row));
    for (const Echo& echo : echoes) {
      const Index count = length_of(echo.delays);
      const auto start_of = [&](Index pulse) {
        return places.origin(period_.numbers[pulse]) + echo.delays[pulse];
      };
      Index pulse = largest_fitting(
          count, [&](Index some) { return start_of(some - 1) + width <= wanted.begin; });
      for (; pulse < count && start_of(pulse) < wanted.end; ++pulse) {
        const Range common = intersect(wanted, shifted({0, width}, start_of(pulse)));
        Complex64* samples = &out[row][common.begin - wanted.begin];
        const Complex64* own = &echo.samples[pulse * width + common.begin - start_of(pulse)];
        for (Index i = 0; i < common.size(); ++i) samples[i] = samples[i] - own[i];
      }
    }
  }
}

PulseTrain Residual::train(std::vector<Index> delays) const {
  const PulseTrain& whole = period_.train;
  const Index margin = period_.grid.walk.reach * period_.grid.walk.step;
  const auto [nearest, farthest] = std::ranges::minmax(delays);
  const Range row{nearest - margin, farthest + period_.length + margin};
  for (Index& delay : delays) delay -= row.begin;
  const EchoAxes rows{EchoAxis::pulse, EchoAxis::sample};
  PulseTrain own = make_train({std::make_shared<ResidualRows>(*this, row), rows},
                              {valid_codes(period_), rows}, {.delays = std::move(delays)}, {});
  own.marks_unusable = whole.has_unusable();
  own.time = [&whole, first = period_.scheduled.begin](Index pulse) {
    return whole.time(first + pulse) - whole.time(first);
  };
  return own;
}

const SampleWindow::Held& SampleWindow::hold(Index pulse, Index delay) {
  Held& held = held_[pulse];
  const Range needed{delay - Echo::kSkirt, delay + period_.length + Echo::kSkirt};
  if (intersect(held.delays, needed) == needed) return held;
  const Index margin = 32 + period_.length / 8;
  held.delays = {needed.begin - margin, needed.end + margin};
  held.samples.resize(held.delays.size());
  held.unusable.clear();
  residual_.read(shifted({0, 1}, period_.numbers[pulse]), held.delays,
                 {held.samples.data(), {1, held.delays.size()}});
  for (Index i = 0; i < held.delays.size(); ++i) {
    if (is_finite(held.samples[i])) continue;
    held.samples[i] = {};
    held.unusable.push_back(held.delays.begin + i);
  }
  return held;
}

const Complex64* SampleWindow::at(Index pulse, Index delay) {
  const Held& held = hold(pulse, delay);
  return &held.samples[delay - held.delays.begin];
}

void SampleWindow::keep_usable(Index pulse, Index delay, Complex64* values) {
  for (const Index unusable : hold(pulse, delay).unusable) {
    if (unusable >= delay && unusable < delay + period_.length) values[unusable - delay] = {};
  }
}

}  // namespace gpuproc::detect
