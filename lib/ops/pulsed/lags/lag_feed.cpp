#include "ops/pulsed/lags/lag_feed.hpp"

#include <cmath>
#include <unordered_map>

#include "core/log.hpp"
#include "ops/launch.hpp"

namespace gpuproc {
namespace {

/// A block is at the recording's rate, and so may be far larger than its frames. On a CPU it should
/// stay in the cache.
Index batch_for(const LagJob& job, Index depth, const Device& device) {
  const Index bytes = device.shares_host_memory() ? 8 * kMiB : 20 * kMiB;
  return std::clamp<Index>(
      bytes / (job.frame_delays.size() * job.geometry.channels * Index{sizeof(Complex64)}), 1,
      depth);
}

PulseReader::Sizes reader_sizes(const LagJob& job, Index batch, Index depth) {
  const Index watched = job.watched ? job.periods.reading().most_senders : 0;
  return {.pulses = batch + watched,
          .samples = job.frame_delays.size(),
          .period = job.periods.length() + job.cut_off + watched,
          .step = depth + watched};
}

/// It leaves out place 0, into which the transmitter may leak.
double mean_power_of(View<const PlacePower> places) {
  PlacePower all{};
  for (const PlacePower& place : places.part({1, places.size()})) {
    all = {all.sum + place.sum, all.count + place.count};
  }
  if (all.sum == 0) all = places[0];
  return all.sum > 0 ? all.sum / all.count : 1;
}

}  // namespace

LagFeed::Tables::Tables(const LagJob& job, Packing& input)
    : lags(input.add<Lag>(length_of(job.geometry.lags))),
      edges(input.add<int>(job.geometry.gates() + 1)),
      turns_within(input.add<Complex64>(length_of(job.turns_within))),
      turns_of_times(input.add<Complex128>(length_of(job.turns_of_times))),
      watched_delays(input.add<Index>(length_of(job.watched_delays))),
      first_windows(input.add<Index>(length_of(job.first_windows))) {}

LagFeed::LagFeed(const LagJob& job, Index depth, const Device& device, Packing& input,
                 Packing& resident)
    : job_(job),
      depth_(depth),
      batch_(batch_for(job, depth, device)),
      tables_(job, input),
      reader_(job.periods.reading(), job.periods.cleaning(), reader_sizes(job, batch_, depth), 1,
              device, input, resident) {
  const Index channels = job.geometry.channels;
  for (Index channel = 0; job.watched && channel < channels; ++channel) {
    outliers_.emplace_back(
        reader_, Outliers::Sizes{length_of(job.watched_delays), 1, job.periods.length(), channel},
        input, resident);
  }
  const LagGrid grid = job.geometry.grid(nullptr, nullptr);
  const Index places = job.times.places + 1;
  facts_ = input.add<FrameFacts>(channels * batch_);
  place_powers_ = input.add<PlacePower>(channels, places);
  staged_inverses_ = input.add<double>(channels * places);
  order_ = input.add<int>(depth);
  groups_ = input.add<PulseGroup>(depth);
  staged_valid_ = input.add<Index>(1);
  staged_levels_ = input.add<float>(2, 1);

  constexpr Index kPulsesPerTable = 8;
  all_samples_ = resident.add<Complex64>(batch_, job.times.end);
  all_places_ = resident.add<int>(batch_, job.times.end);
  history_ = resident.add<Complex64>(batch_, job.times.history().size());
  power_tables_ = resident.add<PlacePower>(channels, divide_up(batch_, kPulsesPerTable), places);
  kept_ = resident.add<Index>(1, grid.shown_gates);
  sent_ = resident.add<Complex64>(depth, grid.sent_stride());
  places_ = resident.add<int>(depth, grid.sample_stride());
  samples_ = resident.add<Complex64>(depth, grid.sample_stride());
  resident.add<Complex64>(kLagOverrun);
}

Range LagFeed::next_frames(Index period, Index pulse) const {
  const Index end = job_.frames(period).end;
  const Index recorded = std::max(pulse, job_.periods.train().next_recorded(pulse));
  return piece({std::min(recorded, end), end}, depth_, 0);
}

Range LagFeed::watched_with(Range pulses) const {
  return job_.watched && !pulses.empty() ? job_.periods.reading().senders_of(pulses) : pulses;
}

LagStep LagFeed::read(Range periods, Index index, std::byte* input) {
  const bool first = index == 0 || next_pulse_ == job_.frames(period_).end;
  if (first) {
    period_ = index == 0 ? periods.begin : period_ + 1;
    next_pulse_ = job_.frames(period_).begin;
  }
  const Range pulses = next_frames(period_, next_pulse_);
  next_pulse_ = pulses.end;
  const Index left = job_.frames(period_).end - pulses.end;

  std::ranges::copy(job_.geometry.lags, tables_.lags.in(input).begin());
  job_.geometry.write_edges(tables_.edges.in(input));
  std::ranges::copy(job_.turns_within, tables_.turns_within.in(input).begin());
  std::ranges::copy(job_.turns_of_times, tables_.turns_of_times.in(input).begin());
  std::ranges::copy(job_.watched_delays, tables_.watched_delays.in(input).begin());
  std::ranges::copy(job_.first_windows, tables_.first_windows.in(input).begin());
  return {.period = period_,
          .pulses = pulses,
          .first = first,
          .last = left == 0,
          .steps_left = divide_up(left, depth_) +
                        (periods.end - period_ - 1) * divide_up(job_.periods.length(), depth_),
          .fetched = reader_.raw().fetch(watched_with(pulses), {job_.frame_delays},
                                         first && left == 0, input)};
}

void LagFeed::begin_period(const LagStep& step) {
  const Range all = job_.frames(step.period);
  reader_.raw().hold(watched_with(all));
  reader_.measure({job_.periods.pulses(step.period), job_.periods.length()});
  levels_ = measure_noise_levels(reader_);
  for (Outliers& outliers : outliers_) outliers.find_limits(job_.watched.value());
  valid_ = 0;
  reader_.queue().clear(resident(power_tables_));
  reader_.queue().clear(resident(kept_));
  if (step.last) return;
  for (Range some = step.pulses; !some.empty(); some = next_frames(step.period, some.end)) {
    make_frames({step.period, some}, true, false);
  }
}

std::vector<FrameFacts> LagFeed::make_frames(const LagStep& step, bool measures, bool counts) {
  StepQueue& queue = reader_.queue();
  const std::byte* input = queue.memory().input;
  const bool mixes = !job_.turns_within.empty();
  std::vector<FrameFacts> all;
  for (Index i = 0; i < divide_up(step.pulses.size(), batch_); ++i) {
    const Range pulses = piece(step.pulses, batch_, i);
    const Range rows = shifted(pulses, -step.pulses.begin);
    const Range scratch{0, pulses.size()};
    std::array<WatchedPowers, 2> watched{};
    for (Index channel = 0; channel < length_of(outliers_); ++channel)
      watched[channel] = outliers_[channel].watch(watched_with(pulses), job_.watched.value());
    const PulseBlock block = reader_.read(pulses, {job_.frame_delays});
    MakeFramesKernel kernel{
        .codes = block.codes,
        .energies = reader_.raw().upload_energies(block),
        .times = job_.times,
        .mixer = mixes ? Mixer{tables_.turns_within.in(input), tables_.turns_of_times.in(input)}
                       : Mixer{},
        .watched_delays = tables_.watched_delays.in(input),
        .placed = {resident(all_samples_).part(scratch), resident(all_places_).part(scratch)},
        .history = resident(history_),
        .samples = resident(samples_).part(rows),
        .places = resident(places_).part(rows),
        .sent = resident(sent_).part(rows),
    };
    const Index channels = job_.geometry.channels;
    const Field<FrameFacts, 2> facts = facts_.shaped(channels, pulses.size());
    for (Index channel = 0; channel < channels; ++channel) {
      kernel.block = block.channel(channel);
      kernel.watched = watched[channel];
      kernel.facts = facts.in(queue.memory().input)[channel];
      kernel.columns = share({0, samples_.shape[1]}, channels, channel);
      kernel.first_place = static_cast<int>(channel * place_powers_.shape[1]);
      launch(queue.stream(), kernel);
      if (!measures) continue;
      launch(queue.stream(), SumPlacesKernel{kernel.placed, block.places, pulses.begin,
                                             job_.times.factor, resident(power_tables_)[channel]});
    }
    if (!counts) continue;
    if (job_.watched) {
      launch(queue.stream(), CountKeptKernel{watched[0], tables_.first_windows.in(input),
                                             intersect(pulses, job_.periods.pulses(step.period)),
                                             kernel.energies, resident(kept_)[0]});
    }
    const View<FrameFacts, 2> found = queue.download(facts);
    for (Index row = 0; channels > 1 && row < pulses.size(); ++row)
      found[0][row].pattern += RandomField::mix(found[1][row].pattern);
    count_pulses(step, block, found[0]);
    all.insert(all.end(), found[0].begin(), found[0].end());
  }
  return all;
}

void LagFeed::count_pulses(const LagStep& step, const PulseBlock& block,
                           View<const FrameFacts> facts) {
  const Range counted = intersect(block.pulses, job_.periods.pulses(step.period));
  for (Index row = 0; row < counted.size(); ++row) {
    if (block.energies[row] == 0) continue;
    ++valid_;
    if (facts[row].code_kept > 0.25 || job_.warned_of_code.exchange(true)) continue;
    log::warning(
        "--downsample {} leaves {:.0f}% of the code's power; it should be at most the baud, and "
        "--mix the frequency of tx",
        job_.times.factor, 100 * facts[row].code_kept);
  }
}

/// A product's variance is the mean power at one of its places times that at the other. The inverse
/// of a place is the mean of all over its own. It is 0 where the receiver gave only zeros, and 1
/// where there are too few samples, since weights that follow the noise would bias the result.
void LagFeed::find_weights() {
  constexpr double kFewest = 100;
  StepQueue& queue = reader_.queue();
  const Index channels = job_.geometry.channels;
  for (Index channel = 0; channel < channels; ++channel) {
    launch(queue.stream(), JoinPlacesKernel{resident(power_tables_)[channel],
                                            place_powers_.in(queue.memory().input)[channel]});
  }
  const View<const PlacePower, 2> places = queue.download(place_powers_);
  const std::array means{mean_power_of(places[0]), mean_power_of(places[channels - 1])};
  frames_.power = channels == 1 ? means[0] : std::sqrt(means[0] * means[1]);
  inverse_powers_.clear();
  for (Index channel = 0; channel < channels; ++channel) {
    for (const PlacePower& place : places[channel]) {
      const double inverse = place.sum > 0 ? frames_.power * place.count / place.sum : 0;
      inverse_powers_.push_back(place.count < kFewest ? frames_.power / means[channel] : inverse);
    }
  }
}

void LagFeed::group(const std::vector<FrameFacts>& facts) {
  std::unordered_map<std::uint64_t, std::size_t> numbers;
  std::vector<std::vector<int>> members;
  for (int row = 0; row < length_of(facts); ++row) {
    if (facts[row].first_time == facts[row].end_time) continue;
    const auto [known, is_new] = numbers.try_emplace(facts[row].pattern, members.size());
    if (is_new) members.emplace_back();
    members[known->second].push_back(row);
  }
  std::ranges::stable_sort(members, std::greater(), &std::vector<int>::size);
  LagBatch& batch = frames_.batch = {};
  std::vector<int> order;
  std::vector<PulseGroup> groups;
  for (const std::vector<int>& rows : members) {
    const bool has_moments = rows.size() > 2 && batch.group_count++ < job_.moments_for(depth_);
    order.insert(order.end(), rows.begin(), rows.end());
    const int begin = std::exchange(batch.pulses, static_cast<int>(order.size()));
    groups.push_back({begin, batch.pulses, facts[rows.front()].first_time,
                      facts[rows.front()].end_time,
                      has_moments ? batch.groups_with_moments++ : -1});
  }
  batch.group_count = static_cast<int>(groups.size());
  batch.slices = static_cast<int>(job_.slices_for(batch.pulses));
  batch.order = reader_.queue().upload_all(order_, order);
  batch.groups = reader_.queue().upload_all(groups_, groups);
}

void LagFeed::prepare(const LagStep& step, StepQueue& queue) {
  reader_.raw().begin(step.fetched, queue);
  if (step.first) begin_period(step);
  frames_.facts = make_frames(step, step.first && step.last, true);
  if (step.first) find_weights();
  // Samples near a power of 1 keep their products within single precision, whatever their unit.
  launch(queue.stream(), ScaleFramesKernel{resident(samples_).part({0, step.pulses.size()}),
                                           1 / std::sqrt(frames_.power)});
  group(frames_.facts);
  const std::byte* input = queue.memory().input;
  frames_.grid = job_.geometry.grid(tables_.lags.in(input), tables_.edges.in(input));
  frames_.batch.samples = resident(samples_);
  frames_.batch.sent = resident(sent_);
  frames_.batch.places = resident(places_);
  frames_.batch.inverse_powers = queue.upload_all(staged_inverses_, inverse_powers_);
}

void LagFeed::store_findings(Index period, Index* valid_pulses, const FindingsOutput& output) {
  StepQueue& queue = reader_.queue();
  queue.stream().copy(valid_pulses, queue.upload_all(staged_valid_, {&valid_, 1}), sizeof(Index));
  output.store_kept(resident(kept_), period, 0, queue);
  output.store_levels(levels_, period, staged_levels_, queue);
}

}  // namespace gpuproc
