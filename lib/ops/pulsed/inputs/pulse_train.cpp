#include "ops/pulsed/inputs/pulse_train.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"

namespace gpuproc {
namespace {

/// The places of a stream's pulses, numbered as in the input.
PulsePlaces places_in_stream(const PulseArray& echo, const Schedule& schedule) {
  PulsePlaces places{.is_stream = true, .samples = echo.samples()};
  if (!schedule.starts) {
    places.first = schedule.first.value_or(0);
    if (places.first >= places.samples) {
      throw UsageError("--first {} is past the end of {}, which has {} samples", places.first,
                       echo.name(), places.samples);
    }
    places.spacing = std::min(schedule.period->whole, kHuge);
    places.fraction = schedule.period->fraction;
    places.rounding = schedule.rounding;
    places.scheduled.end = divide_up(places.samples - places.first, places.spacing);
    places.scheduled.end = places.first_from(places.samples);
    return places;
  }
  const std::vector<Index>& starts = *schedule.starts;
  if (starts.front() >= places.samples) {
    throw InputError(
        "the first pulse starts at sample {}, but {} has only {}; starts count from its beginning, "
        "and only for Digital RF may they count from 1970",
        starts.front(), echo.name(), places.samples);
  }
  places.listed = starts.data();
  places.scheduled.end = length_of(starts);
  for (Index pulse = 1; pulse < length_of(starts); ++pulse) {
    places.spacing = std::min(places.spacing, starts[pulse] - starts[pulse - 1]);
  }
  return places;
}

PulsePlaces places_in_rows(const PulseArray& array, Index tx_offset) {
  return {.scheduled = {0, array.rows()},
          .spacing = array.length(),
          .samples = array.samples(),
          .tx_offset = tx_offset};
}

/// The pulses `wanted`, counted from the first of `available`.
Range select(Range available, const std::optional<Range>& wanted, const PulseArray& echo) {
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
                     train.echo.name(), std::max<Index>(samples, 0), train.code_length,
                     train.tx.name());
  }
  const Gates& gates = train.gates;
  for (Index gate = 0; gate < length_of(gates.delays); ++gate) {
    if (gates.delays[gate] <= last_delay) continue;
    throw InputError(
        "{}: gate {} (range {}) needs samples {}:{}, but a pulse has {}; ranges from 0 to {} fit",
        train.echo.name(), gate, gates.ranges[gate], gates.delays[gate],
        gates.delays[gate] + train.code_length, samples,
        static_cast<double>(last_delay) / gates.samples_per_unit);
  }
}

[[noreturn]] void refuse_code_count(const PulseTrain& train, Index pulses) {
  throw InputError("{} has {} pulses, but {} has {}", train.tx.description(), train.tx.rows(),
                   train.echo.description(), pulses);
}

/// Sets the places, in the input's numbering, and returns the chosen pulses.
Range cut_rows(PulseTrain& train, const Schedule& schedule, Range window) {
  const PulseArray& echo = train.echo;
  if (schedule.first || schedule.starts || schedule.interval) {
    throw UsageError(
        "{} is no stream: --first, --pulse-starts, --start and --end need a 1-D echo, with "
        "--ipp or --pulse-starts",
        echo.description());
  }
  if (train.tx.rows() != 1 && train.tx.rows() != echo.rows()) refuse_code_count(train, echo.rows());
  const Index period = schedule.period ? schedule.period->whole : echo.length();
  if (schedule.period && capped_product(echo.rows(), period) == kHuge) {
    throw UsageError("--ipp {} is too large for {} pulses", period, echo.rows());
  }
  if (schedule.tx_window) {
    require_window_inside(window, train.tx.length(), "a pulse of " + train.tx.name());
    require_window_inside(window, period, "the pulse period");
  }
  const Range pulses = select({0, echo.rows()}, schedule.pulses, echo);
  require_gates_inside(train, echo.length() - window.begin);
  train.has_pulse_axis = echo.rows() > 1;
  train.has_one_code = train.tx.rows() == 1 && !train.echo_holds_tx;
  train.places = places_in_rows(echo, window.begin);
  train.tx_places = places_in_rows(train.tx, window.begin);
  train.period = schedule.period.value_or(PulsePeriod{period});
  train.period_is_assumed = !schedule.period && train.has_pulse_axis;
  train.time = [apart = *train.period](Index pulse) {
    return pulse * apart.whole + std::llround(static_cast<double>(pulse) * apart.fraction);
  };
  return pulses;
}

/// Drops the last of `pulses` as far as they run off the end of the echo, or of a recorded tx.
Range keep_complete(Range pulses, const PulseTrain& train, const Schedule& schedule) {
  const PulsePlaces& places = train.places;
  const Index samples = places.samples - places.tx_offset;
  require_gates_inside(train, samples - places.start(pulses.begin));
  Index last_start = samples - train.code_length - std::ranges::max(train.gates.delays);
  if (schedule.tx_window) {
    last_start =
        std::min(last_start, train.tx.samples() + schedule.tx_lead - schedule.tx_window->end);
  }
  const Range complete = intersect(pulses, {0, places.first_from(last_start + 1)});
  if (complete.empty()) {
    throw InputError("{} ends before the code of pulse {} does", train.tx.name(), pulses.begin);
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

/// Sets the places, in the input's numbering, and returns the chosen pulses.
Range cut_stream(PulseTrain& train, const Schedule& schedule, Range window) {
  train.listed_starts = schedule.starts;
  train.places = places_in_stream(train.echo, schedule);
  train.places.tx_offset = window.begin;
  const PulsePlaces places = train.places;
  const Index codes = train.tx.rows();
  train.tx_places = places_in_rows(train.tx, 0);
  if (schedule.tx_window) {
    require_window_inside(window, places.spacing, "the pulse period");
    if (codes != 1) {
      throw UsageError("--tx-window needs a 1-D recording, but {} has the shape {}",
                       train.tx.name(), to_string(train.tx.source().shape()));
    }
    train.tx_places = places;
    train.tx_places.first -= schedule.tx_lead;
    train.tx_places.samples = train.tx.samples();
  }

  const Range interval = intersect({0, kHuge}, schedule.interval.value_or(Range{0, kHuge}));
  Range pulses{places.first_from(interval.begin), places.first_from(interval.end)};
  if (pulses.empty()) {
    throw UsageError("no pulse of {} starts from --start to --end", train.echo.name());
  }
  pulses = keep_complete(select(pulses, schedule.pulses, train.echo), train, schedule);
  if (codes != 1 && (codes < pulses.end || codes > places.scheduled.end)) {
    refuse_code_count(train, std::max(pulses.end, std::min(codes, places.scheduled.end)));
  }

  train.has_pulse_axis = true;
  train.has_one_code = codes == 1 && !schedule.tx_window;
  if (!schedule.starts) train.period = schedule.period;
  train.time = [places, pulses, listed = schedule.starts](Index pulse) {
    return places.start(pulses.begin + pulse) - places.start(pulses.begin);
  };
  if (!schedule.next_recorded_sample) return pulses;
  train.next_recorded = [places, pulses, listed = schedule.starts,
                         nearest = window.begin + std::ranges::min(train.gates.delays),
                         next_sample = schedule.next_recorded_sample](Index pulse) {
    if (pulse >= pulses.size()) return pulses.size();
    const Index needed = places.start(pulses.begin + pulse) + nearest;
    const Index recorded = next_sample(needed);
    if (recorded == needed) return pulse;
    return std::min(pulses.end, places.first_from(recorded - nearest)) - pulses.begin;
  };
  return pulses;
}

Index most_own_samples(const PulsePlaces& places, Index pulse_count) {
  if (places.listed == nullptr) {
    return std::min(places.samples, places.spacing + (places.fraction != 0 ? 1 : 0));
  }
  Index most = 0;
  // Pulses that the recording's end cuts off count too, since lag profiles use them.
  const Index cut_off = places.first_from(places.samples - places.reach + 1);
  const Index end = cut_off <= pulse_count ? places.first_from(places.samples) : pulse_count;
  for (Index pulse = 0; pulse < std::max(end, pulse_count); ++pulse) {
    most = std::max(most, places.own_samples(pulse).size());
  }
  return most;
}

/// Tells the array's source how much of it `pulses` read: `samples` of each.
void announce_reads(const PulseArray& array, const PulsePlaces& places, Index pulses,
                    Index samples) {
  const Index span = places.start(pulses - 1) - places.start(0) + samples;
  array.source().will_read(static_cast<double>(std::min(span, capped_product(pulses, samples))) /
                           static_cast<double>(element_count(array.source().shape())));
}

}  // namespace

PulsePeriod PulsePeriod::of(double samples) {
  const bool is_whole = std::abs(samples - std::round(samples)) <= 1e-12 * samples;
  const double whole = is_whole ? std::round(samples) : std::floor(samples);
  if (whole < 1 || whole > 0x1p53) {
    throw UsageError("a period of {} samples is not from 1 to 2^53", samples);
  }
  return {static_cast<Index>(whole), is_whole ? 0 : samples - whole};
}

Json spelling_of(PulsePeriod period) {
  return period.fraction == 0 ? Json(period.whole) : Json(period.samples());
}

double PulseTrain::exact_time(Index pulse) const {
  if (period && period->fraction != 0) return static_cast<double>(pulse) * period->samples();
  return static_cast<double>(time(pulse));
}

double PulseTrain::range_at(double delay) const {
  if (!sample_rate) return delay;
  if (sweep) return range_per_second() * sweep->delay_at(delay, *sample_rate) + range_offset;
  return range_per_second() * delay / *sample_rate + range_offset;
}

double PulseTrain::range_per_second() const {
  return kSpeedOfLight / std::sqrt(sweep ? sweep->permittivity : 1) / (is_bistatic ? 1 : 2);
}

double Antenna::turns_from(double x, double y, double wavelength) const {
  const double z = std::sqrt(std::max(0.0, 1 - x * x - y * y));
  return (x * place[0] + y * place[1] + z * place[2]) / wavelength;
}

PulseTrain PulseTrain::with_channels(std::vector<EchoChannel> others) const {
  Range stored{kHuge, 0};
  for (const EchoChannel& channel : others) {
    for (const ChannelTerm& term : channel.terms)
      stored = {std::min(stored.begin, term.stored), std::max(stored.end, term.stored + 1)};
  }
  const Range first = shifted({0, 1}, others.front().terms.front().stored);
  PulseTrain train = *this;
  train.channels = std::move(others);
  train.echo = echo.with_channels(stored);
  if (tx_follows_echo) train.tx = tx.with_channels(first);
  if (rx_mask) train.rx_mask = rx_mask->with_channels(first);
  return train;
}

PulseTrain PulseTrain::summed() const {
  std::vector<ChannelTerm> terms;
  const auto scale = static_cast<float>(1 / std::sqrt(static_cast<double>(channel_count())));
  for (const EchoChannel& channel : channels) {
    for (const auto& [stored, weight] : channel.terms) {
      auto same = std::ranges::find(terms, stored, &ChannelTerm::stored);
      if (same == terms.end()) same = terms.insert(same, {stored, {}});
      same->weight = same->weight + weight * scale;
    }
  }
  return with_channels({{0, terms}});
}

Index PulseTrain::period_length(std::optional<Index> asked, Index usual) const {
  if (!asked) asked = dwell;
  if (asked || !echo.has(EchoAxis::period)) return std::min(asked.value_or(usual), pulse_count);
  const Index length = echo.size(EchoAxis::pulse);
  if (first_pulse() % length == 0) return std::min(length, pulse_count);
  throw UsageError(About{"pulses"},
                   "--pulses starts at {}, within a period of {}, which has {} pulses; start at a "
                   "multiple of that",
                   first_pulse(), echo.name(), length);
}

PulseTrain make_train(PulseArray echo, PulseArray tx, Gates gates, const Schedule& schedule) {
  if (gates.delays.empty()) throw InputError("{} is given no range gates", echo.name());
  PulseTrain train{.echo = std::move(echo), .tx = std::move(tx), .gates = std::move(gates)};
  const Range window = schedule.tx_window.value_or(Range{0, train.tx.length()});
  train.code_length = window.size();
  train.echo_holds_tx = schedule.tx_window && &train.tx.source() == &train.echo.source() &&
                        train.tx.channels() == train.echo.channels();
  train.tx_follows_echo =
      train.tx.has(EchoAxis::channel) && train.tx.channels() == train.echo.channels();
  const bool is_stream = train.echo.rows() == 1 && (schedule.period || schedule.starts);
  const Range pulses = (is_stream ? cut_stream : cut_rows)(train, schedule, window);

  train.pulse_count = pulses.size();
  train.windows = std::make_shared<GateWindows>(train.gates.delays, train.code_length);
  train.places.reach = window.begin + train.windows->stretches().back().end;
  train.places.scheduled = shifted(train.places.scheduled, -pulses.begin);
  train.most_own_samples = most_own_samples(train.places, train.pulse_count);
  if (!train.has_one_code) {
    train.tx_places.scheduled = shifted(train.tx_places.scheduled, -pulses.begin);
  }
  announce_reads(train.tx, train.tx_places, train.has_one_code ? 1 : train.pulse_count,
                 train.code_length);
  announce_reads(train.echo, train.places, train.pulse_count, train.windows->samples());
  return train;
}

PulseTrain train_of_rows(SourcePtr echo, SourcePtr tx, Gates gates) {
  return make_train(PulseArray(std::move(echo)), PulseArray(std::move(tx)), std::move(gates), {});
}

}  // namespace gpuproc
