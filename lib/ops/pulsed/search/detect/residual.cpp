#include "ops/pulsed/search/detect/residual.hpp"

#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"

namespace gpuproc::detect {
namespace {

/// The tx of a period's scheduled pulses, a row for each. Those that are not valid are zero, so
/// that a search of some gates leaves out the same pulses as that of all.
class ValidCodes final : public Source {
 public:
  explicit ValidCodes(const Period& period)
      : Source({period.train.tx->name(),
                {period.scheduled.size() * period.length},
                period.train.tx->encoding()}),
        period_(period) {}

  void read(const Box& box, ElementType /*type*/, std::byte* out) const override {
    const Index pulse = period_.scheduled.begin + box.start[0] / period_.length;
    auto* code = reinterpret_cast<Complex64*>(out);
    std::fill_n(code, period_.length, Complex64{});
    if (std::ranges::binary_search(period_.numbers, pulse)) read_code(period_.train, pulse, code);
  }

 private:
  const Period& period_;
};

}  // namespace

Residual::Residual(const Period& period)
    : Source(
          {period.train.echo->name(), period.train.echo->shape(), period.train.echo->encoding()}),
      period_(period) {}

void Residual::read(const Box& box, ElementType type, std::byte* out) const {
  period_.train.echo->read(box, type, out);
  auto* samples = reinterpret_cast<Complex64*>(out);
  const Index first = Runs(shape(), box).offset(0);
  const Range wanted{first, first + element_count(box.count)};
  period_.clean.subtract(wanted, samples);
  const Index width = period_.length + 2 * Echo::kSkirt;
  for (const Echo& echo : echoes) {
    const Index pulses = length_of(echo.delays);
    const auto start_of = [&](Index pulse) {
      return period_.train.echo_start(period_.numbers[pulse]) + echo.delays[pulse];
    };
    Index pulse =
        largest_fitting(pulses, [&](Index count) { return start_of(count - 1) + width <= first; });
    for (; pulse < pulses && start_of(pulse) < wanted.end; ++pulse) {
      const Index start = start_of(pulse);
      const Range common = intersect(wanted, {start, start + width});
      for (Index i = common.begin; i < common.end; ++i) {
        samples[i - first] = samples[i - first] - echo.samples[pulse * width + i - start];
      }
    }
  }
  if (period_.train.usable) zero_outside(usable_runs(period_.train, wanted), wanted, samples);
}

PulseTrain Residual::train(std::vector<Index> delays) const {
  const PulseTrain& whole = period_.train;
  const Index first = period_.scheduled.begin;
  return {.echo = SourcePtr(SourcePtr(), this),
          .tx = std::make_shared<ValidCodes>(period_),
          .gates = {.delays = std::move(delays)},
          .code_length = period_.length,
          .pulse_count = period_.scheduled.size(),
          .echo_start = [&whole, first](Index pulse) { return whole.echo_start(first + pulse); },
          .tx_start = [length = period_.length](Index pulse) { return pulse * length; },
          .time = [&whole,
                   first](Index pulse) { return whole.time(first + pulse) - whole.time(first); },
          .is_stream = whole.is_stream,
          .tx_offset = whole.tx_offset,
          .least_spacing = whole.least_spacing,
          .usable = whole.usable};
}

const Complex64* SampleWindow::at(Index pulse, Index delay) {
  Held& held = held_[pulse];
  const Range needed{delay - Echo::kSkirt, delay + period_.length + Echo::kSkirt};
  if (intersect(held.delays, needed) != needed) {
    const Index margin = 32 + period_.length / 8;
    held.delays = {needed.begin - margin, needed.end + margin};
    held.samples.resize(held.delays.size());
    read_around_gates(train_, period_.numbers[pulse] - period_.scheduled.begin, held.delays,
                      held.samples.data());
  }
  return &held.samples[delay - held.delays.begin];
}

}  // namespace gpuproc::detect
