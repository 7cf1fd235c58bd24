#include "ops/pulsed/periods/periods.hpp"

#include "ops/step_input.hpp"

namespace gpuproc {
namespace {

constexpr Index kSlotBytes = 8 * kMiB;

Axis time_axis(const Periods& periods) {
  const PulseTrain& train = periods.train();
  return {.name = "time",
          .size = periods.count(),
          .value =
              [&train, length = periods.length()](Index period) {
                return train.exact_time(period * length) / train.sample_rate.value_or(1);
              },
          .attributes = {{"long_name", "time of the period's first scheduled pulse"},
                         {"units", time_units(train)}}};
}

Axis range_axis(const PulseTrain& train) {
  return {.name = "range",
          .size = length_of(train.gates.delays),
          .value =
              [&train](Index gate) {
                return train.range_at(static_cast<double>(train.gates.delays[gate]));
              },
          .attributes = {{"long_name", train.is_bistatic   ? "bistatic range"
                                       : train.sample_rate ? "range"
                                                           : "delay"},
                         {"units", train.sample_rate ? "m" : "samples"}}};
}

Reading::Needs with_walk(Reading::Needs needs, const PulseTrain& train, Walk walk) {
  if (walk.reach == 0) return needs;
  const Index margin = walk.reach * walk.step;
  Stretches around = train.windows->stretches();
  for (Range& stretch : around) stretch = {stretch.begin - margin, stretch.end + margin};
  needs.delays = joined(std::move(around), needs.delays);
  return needs;
}

}  // namespace

std::string time_units(const PulseTrain& train) {
  if (!train.sample_rate) return "samples";
  return train.epoch ? "seconds since " + *train.epoch : "s";
}

std::vector<Index> Walk::delays_around(std::span<const Index> gates) const {
  const GateWindows spans(gates, (2 * reach + 1) * step);
  std::vector<Index> delays;
  for (const Range span : spans.stretches()) {
    for (Index delay = span.begin; delay < span.end; delay += step)
      delays.push_back(delay - reach * step);
  }
  return delays;
}

Periods::Periods(const PulseTrain& train, Index length, CleaningOptions cleaning,
                 Reading::Needs needs, Walk walk)
    : cleaning_(std::move(cleaning)),
      reading_(cleaning_.reading_of(train, with_walk(std::move(needs), train, walk))),
      train_(reading_.train),
      length_(std::min(length, train_.pulse_count)),
      walk_(walk),
      bound_(train_.gates.delays, train_.code_length + 2 * walk.reach * walk.step) {
  if (walk.reach > 0) walked_.emplace(train_.gates.delays, (2 * walk.reach + 1) * walk.step);
}

Index Periods::most_delays(Index rows) const {
  return walked_ ? divide_up(walked_->samples(most_gates(rows)), walk_.step) : most_gates(rows);
}

Index Periods::most_periods(Index rows) const {
  return std::min(count(), divide_up(rows - 1, gates()) + 1);
}

Layout Periods::layout() const {
  Layout layout{.rows = capped_product(count(), gates()),
                .axes = {time_axis(*this), range_axis(train_)},
                .attributes = {{"code_length", train_.code_length}}};
  layout.datasets.push_back({.name = "pulses",
                             .type = ElementType::int64,
                             .axes = {"time"},
                             .attributes = {{"long_name", "valid pulses in the period"},
                                            {"units", "1"},
                                            {"scheduled", train_.pulse_count},
                                            {"scheduled_per_period", length_}},
                             .rows_per_entry = gates()});
  if (train_.sample_rate) layout.attributes["sample_rate"] = *train_.sample_rate;
  if (train_.carrier) layout.attributes["carrier"] = *train_.carrier;
  if (train_.is_bistatic) layout.attributes["bistatic"] = Index{1};
  if (train_.sweep) {
    layout.attributes.insert(
        {{"sweep_rate", train_.sweep->rate}, {"permittivity", train_.sweep->permittivity}});
  }
  return layout;
}

double Periods::core_seconds(bool one_at_a_time) const {
  const double of_sample =
      4e-9 + (cleaning_.outliers ? 60e-9 : 0) + (cleaning_.clutter ? 40e-9 : 0);
  const double delays = cleaning_.clutter ? static_cast<double>(cleaning_.clutter->size()) : 0;
  // A mask may well have so many gaps that the clutter's solver takes whole matrices.
  const double of_solver = (4e-9 + (train_.rx_mask ? 1e-10 * delays : 0)) * delays * delays;
  const double of_period = (one_at_a_time && length_ > 1 ? 3e-3 : 0) + of_solver;
  return static_cast<double>(
             capped_product(train_.pulse_count, reading_.width * train_.echo.channels().size())) *
             of_sample +
         static_cast<double>(count()) * of_period;
}

Tiling Periods::preferred_tiling(const Computation& computation, RowBytes row, Device& device,
                                 Index budget) const {
  const bool gpu = device.backend() == Backend::cuda;
  const Index pulse_bytes =
      capped_product(train_.windows->samples() * train_.echo.channels().size() + train_.code_length,
                     sizeof(Complex64));
  // Every chunk of a period reads its pulses again, so gates are split only where the output
  // outweighs the input, or the running sums are too large. Small periods share a chunk.
  const Index balanced = capped_product(pulse_bytes, 4 * length_) / row.output;
  Index rows = std::max(kSlotBytes / row.output,
                        std::min(gates(), std::max(balanced, Index{4} * device.processors())));
  const Index most_running = std::max<Index>(1, (gpu ? 4 * kGiB : 256 * kMiB) / row.running);
  if (most_running < gates()) rows = std::min(rows, most_running);

  // Each step passes over the running sums once, which large ones must share among many pulses.
  // So must a kernel share its start, but a short job is not worth pinning large buffers for.
  const Index worthwhile = std::min({row.pulses_for_full_speed, length_, train_.pulse_count / 8});
  const Index wanted =
      std::max(most_gates(rows) * row.running / 4, capped_product(worthwhile, pulse_bytes));
  const Index factor = step_factor(train_.echo.source(), device);
  const Index step_bytes = gpu ? std::clamp(wanted, factor * kSlotBytes, 64 * kMiB) : kSlotBytes;
  const Index most_depth = factor * (gpu ? 8 : 4) * kKiB;
  const Index depth = std::clamp<Index>(std::min(step_bytes, budget / 4 / kSlots) / pulse_bytes, 1,
                                        std::min(most_depth, train_.pulse_count));
  // The planner would give up depth first; fewer rows cost less.
  rows = largest_fitting(rows, [&](Index candidate) {
    const Footprint bytes = computation.footprint({candidate, depth}, device);
    const Index outputs = candidate >= count() * gates() ? 1 : kSlots;
    return bytes.resident + kSlots * bytes.input + outputs * bytes.output <= budget;
  });
  if (rows >= gates()) return {rows / gates() * gates(), depth};
  return {divide_up(gates(), divide_up(gates(), std::max<Index>(rows, 1))), depth};
}

}  // namespace gpuproc
