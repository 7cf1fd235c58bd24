#include "ops/pulsed/inputs/pulse_train.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "ops/pulsed/feed/gate_windows.hpp"
#include "plan/plan.hpp"

namespace gpuproc {
namespace {

using Position = std::function<Index(Index)>;

struct Rows {
  Index count;
  Index length;
};

Rows rows_of(const Source& source) {
  if (is_vector(source.shape())) return {1, element_count(source.shape())};
  if (source.shape().size() == 2) return {source.shape()[0], source.shape()[1]};
  throw InputError("{} has the shape {}, but must be (samples) or (pulses, samples){}",
                   source.name(), to_string(source.shape()),
                   source.shape().size() > 2 ? "; name a slice of it, such as 'NAME[0,:,:]'" : "");
}

/// The pulses that start inside a stream, in ascending order.
struct Starts {
  Index count = 0;
  Position at;
  Index least_spacing = kHuge;

  [[nodiscard]] Index count_before(Index sample) const {
    return count == 0 ? 0 : largest_fitting(count, [&](Index n) { return at(n - 1) < sample; });
  }
};

Starts periodic_starts(const Source& echo, Index first, Index period) {
  const Index samples = element_count(echo.shape());
  if (first >= samples) {
    throw UsageError("--first {} is past the end of {}, which has {} samples", first, echo.name(),
                     samples);
  }
  return {divide_up(samples - first, period),
          [first, period](Index pulse) { return first + pulse * period; }, period};
}

Starts listed_starts(const Source& echo, const std::shared_ptr<const std::vector<Index>>& list) {
  const Index samples = element_count(echo.shape());
  if (list->front() >= samples) {
    throw InputError(
        "the first pulse starts at sample {}, but {} has only {}; starts count from its beginning, "
        "and only for Digital RF may they count from 1970",
        list->front(), echo.name(), samples);
  }
  Starts starts{length_of(*list), [list](Index pulse) { return (*list)[pulse]; }};
  for (Index pulse = 1; pulse < starts.count; ++pulse) {
    starts.least_spacing = std::min(starts.least_spacing, (*list)[pulse] - (*list)[pulse - 1]);
  }
  return starts;
}

/// The pulses `wanted`, counted from the first of `available`.
Range select(Range available, const std::optional<Range>& wanted, const Source& echo) {
  if (!wanted) return available;
  if (wanted->begin >= available.size()) {
    throw UsageError("--pulses starts at {}, but {} has only the pulses 0:{}", wanted->begin,
                     echo.name(), available.size());
  }
  return {available.begin + wanted->begin,
          available.begin + std::min(wanted->end, available.size())};
}

void require_window_inside(Range window, Index samples, const std::string& what) {
  if (window.end <= samples) return;
  throw UsageError("--tx-window {}:{} lies outside {}, which is {} samples long", window.begin,
                   window.end, what, samples);
}

/// `samples` follow the point from which delays count.
void require_gates_inside(const PulseTrain& train, Index samples) {
  const Index last_delay = samples - train.code_length;
  if (last_delay < 0) {
    throw InputError("{} has {} samples a pulse, fewer than the {} of the code in {}",
                     train.echo->name(), std::max<Index>(samples, 0), train.code_length,
                     train.tx->name());
  }
  const Gates& gates = train.gates;
  for (Index gate = 0; gate < length_of(gates.delays); ++gate) {
    if (gates.delays[gate] <= last_delay) continue;
    throw InputError(
        "{}: gate {} (range {}) needs samples {}:{}, but a pulse has {}; ranges from 0 to {} fit",
        train.echo->name(), gate, gates.ranges[gate], gates.delays[gate],
        gates.delays[gate] + train.code_length, samples,
        static_cast<double>(last_delay) / gates.samples_per_unit);
  }
}

[[noreturn]] void refuse_code_count(const PulseTrain& train, Index codes, Index pulses) {
  throw InputError("{} {} has {} pulses, but {} {} has {}", train.tx->name(),
                   to_string(train.tx->shape()), codes, train.echo->name(),
                   to_string(train.echo->shape()), pulses);
}

/// Maps the train's pulse p to offset + position(first + p).
Position from_pulse(Index first, Position position, Index offset = 0) {
  return [first, position = std::move(position), offset](Index pulse) {
    return offset + position(first + pulse);
  };
}

Position every(Index stride) {
  return [stride](Index pulse) { return pulse * stride; };
}

Position code_starts(Rows codes) { return every(codes.count == 1 ? 0 : codes.length); }

void cut_rows(PulseTrain& train, const Schedule& schedule) {
  if (schedule.first || schedule.starts || schedule.interval) {
    throw UsageError(
        "{} {} is no stream: --first, --pulse-starts, --start and --end need a 1-D echo, with "
        "--ipp or --pulse-starts",
        train.echo->name(), to_string(train.echo->shape()));
  }
  const Rows echoes = rows_of(*train.echo);
  const Rows codes = rows_of(*train.tx);
  if (codes.count != 1 && codes.count != echoes.count) {
    refuse_code_count(train, codes.count, echoes.count);
  }
  const Index period = schedule.period.value_or(echoes.length);
  if (schedule.period && capped_product(echoes.count, period) == kHuge) {
    throw UsageError("--ipp {} is too large for {} pulses", period, echoes.count);
  }
  const Range window = schedule.tx_window.value_or(Range{0, codes.length});
  if (schedule.tx_window) {
    require_window_inside(window, codes.length, "a pulse of " + train.tx->name());
    require_window_inside(window, period, "the pulse period");
  }
  const Range pulses = select({0, echoes.count}, schedule.pulses, *train.echo);
  train.code_length = window.size();
  train.pulse_count = pulses.size();
  train.has_pulse_axis = echoes.count > 1;
  train.first_pulse = pulses.begin;
  train.echo_start = from_pulse(pulses.begin, every(echoes.length), window.begin);
  train.tx_start = from_pulse(pulses.begin, code_starts(codes), window.begin);
  train.time = every(period);
  train.scheduled = {-pulses.begin, echoes.count - pulses.begin};
  train.least_spacing = echoes.length;
  require_gates_inside(train, echoes.length - window.begin);
}

/// Drops the last of `pulses` as far as they run off the end of the echo, or of a recorded tx.
Range keep_complete(Range pulses, const Starts& starts, const PulseTrain& train,
                    const Schedule& schedule) {
  const std::optional<Range>& tx_window = schedule.tx_window;
  const Index samples = element_count(train.echo->shape()) - (tx_window ? tx_window->begin : 0);
  require_gates_inside(train, samples - starts.at(pulses.begin));
  const std::vector<Index>& delays = train.gates.delays;
  Index last_start = samples - train.code_length - *std::max_element(delays.begin(), delays.end());
  if (tx_window) {
    last_start = std::min(last_start, element_count(train.tx->shape()) - tx_window->end);
  }
  const Range complete = intersect(pulses, {0, starts.count_before(last_start + 1)});
  if (complete.empty()) {
    throw InputError("{} ends before the code of pulse {} does", train.tx->name(), pulses.begin);
  }
  if (schedule.uses_cut_off_pulses) return complete;
  if (complete.size() + 1 == pulses.size()) {
    log::info("the last pulse, {}, runs off the end of the recording and is left out",
              complete.end);
  } else if (complete != pulses) {
    log::info("the last {} pulses, from {} on, run off the end of the recording and are left out",
              pulses.end - complete.end, complete.end);
  }
  return complete;
}

void cut_stream(PulseTrain& train, const Schedule& schedule) {
  const Source& echo = *train.echo;
  const Starts starts = schedule.starts
                            ? listed_starts(echo, schedule.starts)
                            : periodic_starts(echo, schedule.first.value_or(0), *schedule.period);
  const Rows codes = rows_of(*train.tx);
  const Range window = schedule.tx_window.value_or(Range{0, codes.length});
  if (schedule.tx_window) {
    require_window_inside(window, starts.least_spacing, "the pulse period");
    if (codes.count != 1) {
      throw UsageError("--tx-window needs a 1-D recording, but {} has the shape {}",
                       train.tx->name(), to_string(train.tx->shape()));
    }
  }
  train.code_length = window.size();

  const Range interval = intersect({0, kHuge}, schedule.interval.value_or(Range{0, kHuge}));
  Range pulses{starts.count_before(interval.begin), starts.count_before(interval.end)};
  if (pulses.empty()) throw UsageError("no pulse of {} starts from --start to --end", echo.name());
  pulses = keep_complete(select(pulses, schedule.pulses, echo), starts, train, schedule);
  if (codes.count != 1 && (codes.count < pulses.end || codes.count > starts.count)) {
    refuse_code_count(train, codes.count,
                      std::max(pulses.end, std::min(codes.count, starts.count)));
  }

  train.pulse_count = pulses.size();
  train.has_pulse_axis = true;
  train.first_pulse = pulses.begin;
  train.echo_start = from_pulse(pulses.begin, starts.at, window.begin);
  train.tx_start =
      schedule.tx_window ? train.echo_start : from_pulse(pulses.begin, code_starts(codes));
  train.time = from_pulse(pulses.begin, starts.at, -starts.at(pulses.begin));
  train.scheduled = {-pulses.begin, starts.count - pulses.begin};
  train.least_spacing = starts.least_spacing;
  if (!schedule.next_recorded_sample) return;
  const std::vector<Index>& delays = train.gates.delays;
  const Index nearest = window.begin + *std::min_element(delays.begin(), delays.end());
  train.next_recorded = [starts, pulses, nearest,
                         next_sample = schedule.next_recorded_sample](Index pulse) {
    if (pulse >= pulses.size()) return pulses.size();
    const Index needed = starts.at(pulses.begin + pulse) + nearest;
    const Index recorded = next_sample(needed);
    if (recorded == needed) return pulse;
    return std::min(pulses.end, starts.count_before(recorded - nearest)) - pulses.begin;
  };
}

/// Tells `source` how much of it the pulses read: `samples` from each `start`.
void announce_reads(const Source& source, const Position& start, Index pulses, Index samples) {
  const Index span = start(pulses - 1) - start(0) + samples;
  source.will_read(static_cast<double>(std::min(span, capped_product(pulses, samples))) /
                   static_cast<double>(element_count(source.shape())));
}

}  // namespace

PulseTrain make_train(SourcePtr echo, SourcePtr tx, Gates gates, const Schedule& schedule) {
  if (gates.delays.empty()) throw InputError("{} is given no range gates", echo->name());
  const bool stream = is_vector(echo->shape()) && (schedule.period || schedule.starts);
  PulseTrain train{.echo = std::move(echo), .tx = std::move(tx), .gates = std::move(gates)};
  train.is_stream = stream;
  train.echo_holds_tx = schedule.tx_window && train.tx == train.echo;
  train.tx_offset = schedule.tx_window ? schedule.tx_window->begin : 0;
  stream ? cut_stream(train, schedule) : cut_rows(train, schedule);
  announce_reads(*train.tx, train.tx_start, train.pulse_count, train.code_length);
  announce_reads(*train.echo, train.echo_start, train.pulse_count,
                 GateWindows(train.gates.delays, train.code_length).samples());
  return train;
}

PulseTrain train_of_rows(SourcePtr echo, SourcePtr tx, Gates gates) {
  return make_train(std::move(echo), std::move(tx), std::move(gates), {});
}

}  // namespace gpuproc
