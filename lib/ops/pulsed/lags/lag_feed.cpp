#include "ops/pulsed/lags/lag_feed.hpp"

#include <cmath>
#include <unordered_map>

#include "core/log.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"

namespace gpuproc {
namespace {

constexpr Index kValueBytes = sizeof(Complex128);

Index count_cut_off(const PulseTrain& train) {
  const Index samples = element_count(train.echo->shape());
  const Index next = train.pulse_count;
  const bool is_cut =
      train.is_stream && next < train.scheduled.end &&
      train.echo_start(next) + train.gates.delays.back() + train.code_length > samples;
  return is_cut ? std::max<Index>(0, pulses_reaching(train, {0, samples}, {0, 1}).end - next) : 0;
}

/// None if a pulse's moments cost more than its own share of the normal matrix.
Index count_moments(const LagGeometry& geometry) {
  const Index values = (geometry.most_lit + 2) * (geometry.most_lit + 1);
  if (values > capped_product(geometry.times.size(), geometry.widest_band * geometry.widest_band)) {
    return 0;
  }
  const Index bytes = capped_product(values, length_of(geometry.lags) * kValueBytes);
  return bytes > 256 * kMiB ? 0 : std::clamp<Index>(16 * kMiB / bytes, 1, 64);
}

}  // namespace

LagJob::LagJob(PulseTrain train, const LagOptions& options)
    : periods(std::move(train), options.integrate),
      geometry(periods.train(), options),
      downsample(options.downsample, options.mix / periods.train().sample_rate.value_or(1)),
      cut_off(count_cut_off(periods.train())),
      most_moments(count_moments(geometry)) {}

Index LagJob::slices_for(Index pulses) const {
  // A slice's samples and code products should stay in the fastest cache.
  constexpr Index kPulsesPerSlice = 16;
  const Index bytes = length_of(geometry.lags) * (geometry.gates() + 1) * kValueBytes;
  return std::min(divide_up(pulses, kPulsesPerSlice), std::max<Index>(16 * kMiB / bytes, 1));
}

Range LagJob::frames(Index period) const {
  const Range pulses = periods.pulses(period);
  return {pulses.begin, pulses.end + (period + 1 == periods.count() ? cut_off : 0)};
}

LagInput::LagInput(const LagJob& job, Index depth) {
  const LagGrid grid = job.geometry.grid(nullptr, nullptr);
  lags = packing.add<Lag>(grid.lag_count);
  edges = packing.add<int>(grid.gates + 1);
  inverse_powers = packing.add<double>(job.geometry.places() + 1);
  valid = packing.add<Index>(1);
  findings = {packing.add<Index>(grid.gates), packing.add<float>(2)};
  order = packing.add<int>(depth);
  groups = packing.add<PulseGroup>(depth);
  sent = packing.add<Complex64>(capped_product(depth, grid.sent_stride()));
  places = packing.add<int>(capped_product(depth, grid.sample_stride()));
  samples = packing.add<Complex64>(capped_product(depth, grid.sample_stride()) + kLagOverrun);
}

LagBatch LagStep::batch(const std::byte* buffer) const {
  LagBatch whole = counts;
  whole.samples = input.samples.in(buffer);
  whole.sent = input.sent.in(buffer);
  whole.places = input.places.in(buffer);
  whole.inverse_powers = input.inverse_powers.in(buffer);
  whole.order = input.order.in(buffer);
  whole.groups = input.groups.in(buffer);
  return whole;
}

Range LagFeed::next_frames(Index pulse) const {
  const Index end = job_.frames(period_).end;
  const Index recorded = std::max(pulse, job_.periods.train().next_recorded(pulse));
  return piece({std::min(recorded, end), end}, depth_, 0);
}

void LagFeed::begin_period(std::byte* input) {
  const Range all = job_.frames(period_);
  reader_ = std::make_shared<FrameReader>(job_.periods.train(), job_.periods.pulses(period_),
                                          job_.geometry, job_.downsample);
  powers_ = PowerByPlace(job_.geometry.places());
  next_pulse_ = all.begin;
  valid_ = 0;
  kept_.assign(job_.geometry.gates(), 0);
  measured_ = next_frames(all.begin).end < all.end;
  for (Range some = next_frames(all.begin); measured_ && !some.empty();
       some = next_frames(some.end)) {
    load(some, true, input);
  }
}

std::vector<Frame> LagFeed::load(Range pulses, bool measure, std::byte* input) {
  const LagInput fields(job_, pulses.size());
  const LagGrid grid = job_.geometry.grid(nullptr, nullptr);
  std::vector<Frame> frames(pulses.size());
  // The tasks do not depend on the threads, so neither does the order in which powers are added.
  constexpr Index kMostTasks = 128;
  const Index grain =
      std::max(divide_up(pulses.size(), kMostTasks),
               divide_up(16 * kKiB, job_.geometry.times.end * job_.geometry.downsample));
  std::vector<PowerByPlace> powers(divide_up(pulses.size(), grain), PowerByPlace(0));
  pool_.for_each_piece(pulses.size(), grain, [&](Range slots) {
    FrameReader::Scratch scratch{PowerByPlace(job_.geometry.places())};
    for (Index slot = slots.begin; slot < slots.end; ++slot) {
      frames[slot].samples = fields.samples.in(input) + slot * grid.sample_stride();
      frames[slot].sent = fields.sent.in(input) + slot * grid.sent_stride();
      frames[slot].places = fields.places.in(input) + slot * grid.sample_stride();
      reader_->read(pulses.begin + slot, frames[slot], scratch);
    }
    powers[slots.begin / grain] = std::move(scratch.powers);
  });
  for (std::size_t i = 0; measure && i < powers.size(); ++i) powers_.add(powers[i]);
  return frames;
}

void LagFeed::tally(Range pulses, const std::vector<Frame>& frames) {
  for (Index slot = 0; slot < intersect(pulses, job_.periods.pulses(period_)).size(); ++slot) {
    const Frame& frame = frames[slot];
    if (!frame.valid) continue;
    ++valid_;
    for (std::size_t gate = 0; gate < frame.kept.size(); ++gate)
      kept_[gate] += frame.kept[gate] ? 1 : 0;
    if (reader_->levels) reader_->levels->add(frame.levels);
    if (frame.code_kept > 0.25 || job_.warned_of_code.exchange(true)) continue;
    log::warning(
        "--downsample {} leaves {:.0f}% of the code's power; it should be at most the baud, and "
        "--mix the frequency of tx",
        job_.geometry.downsample, 100 * frame.code_kept);
  }
}

void LagFeed::group(const std::vector<Frame>& frames, LagStep& step, std::byte* input) const {
  std::unordered_map<std::string_view, std::size_t> numbers;
  std::vector<std::vector<int>> groups;
  for (int slot = 0; slot < length_of(frames); ++slot) {
    if (!frames[slot].valid || frames[slot].times.empty()) continue;
    const auto [known, is_new] = numbers.try_emplace(frames[slot].pattern, groups.size());
    if (is_new) groups.emplace_back();
    groups[known->second].push_back(slot);
  }
  std::ranges::stable_sort(groups, std::greater(), &std::vector<int>::size);
  LagBatch& counts = step.counts;
  for (const std::vector<int>& slots : groups) {
    const Range times = frames[slots.front()].times;
    const bool has_moments = slots.size() > 2 && counts.group_count < job_.most_moments;
    const int begin = counts.pulses;
    for (const int slot : slots) step.input.order.in(input)[counts.pulses++] = slot;
    step.input.groups.in(input)[counts.group_count++] = {
        begin, counts.pulses, static_cast<int>(times.begin), static_cast<int>(times.end),
        has_moments ? counts.groups_with_moments++ : -1};
  }
  counts.slices = static_cast<int>(job_.slices_for(counts.pulses));
}

LagStep LagFeed::read(Range periods, Index step, std::byte* input) {
  const bool first = step == 0 || !reader_;
  if (first) {
    period_ = step == 0 ? periods.begin : period_ + 1;
    begin_period(input);
  }
  const Range pulses = next_frames(next_pulse_);
  next_pulse_ = pulses.end;
  const std::vector<Frame> frames = load(pulses, !measured_, input);
  tally(pulses, frames);

  const Index left = job_.frames(period_).end - pulses.end;
  LagStep made{.input = LagInput(job_, pulses.size()),
               .period = period_,
               .first = first,
               .last = left == 0,
               .steps_left = divide_up(left, depth_) +
                             (periods.end - period_ - 1) * divide_up(job_.periods.length(), depth_),
               .power = powers_.mean()};
  const LagInput& fields = made.input;
  // Samples near a power of 1 keep their products within single precision, whatever their unit.
  const Index stride = job_.geometry.grid(nullptr, nullptr).sample_stride();
  pool_.for_each_piece(length_of(frames), divide_up(64 * kKiB, stride), [&](Range slots) {
    for (Index slot = slots.begin; slot < slots.end; ++slot) {
      if (frames[slot].valid)
        scale_code(frames[slot].samples, 1 / std::sqrt(made.power), false, stride);
    }
  });
  group(frames, made, input);
  std::ranges::copy(job_.geometry.lags, fields.lags.in(input).data);
  job_.geometry.write_edges(fields.edges.in(input));
  powers_.write_inverses(fields.inverse_powers.in(input));
  *fields.valid.in(input) = valid_;
  std::ranges::copy(kept_, fields.findings.kept.in(input).data);
  if (reader_->levels)
    std::ranges::copy(reader_->levels->results(), fields.findings.levels.in(input).data);
  if (made.last) reader_.reset();
  return made;
}

}  // namespace gpuproc
