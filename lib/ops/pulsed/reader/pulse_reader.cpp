#include "ops/pulsed/reader/pulse_reader.hpp"

#include "ops/launch.hpp"

namespace gpuproc {
namespace {

constexpr Index kGap = StoredBox::kWidestGap;

/// The most stretches that `samples` of a pulse are made of. Beside the gates' windows there are a
/// few others, such as a noise window.
Index stretches_within(const PulseTrain& train, Index samples) {
  // Some gates of a shuffled list may lie apart where all of them overlap.
  const std::vector<Index>& delays = train.gates.delays;
  const bool are_ordered = train.windows->step() > 0 || std::ranges::is_sorted(delays);
  const Index most = are_ordered ? length_of(train.windows->stretches()) : length_of(delays);
  return std::min(most, samples / train.code_length + 2) + 4;
}

/// The most elements that a box takes for `samples` of a pulse, and for its code if that is there.
Index stored_width_of(const Reading& reading, Index samples) {
  const PulseTrain& train = reading.train;
  const Index code = train.echo_holds_tx ? train.code_length : 0;
  return std::min(reading.stored_width, samples + code + kGap * stretches_within(train, samples));
}

bool fetches_all(const Reading& reading, PulseReader::Sizes sizes) {
  return sizes.fetches && reading.reads_beyond_gates &&
         reading.stored_width <= capped_product(16, stored_width_of(reading, sizes.samples));
}

/// Makes room for the job's other delays too, or at least for a fair part of them.
PulseReader::Sizes widened_sizes(const Reading& reading, PulseReader::Sizes sizes) {
  constexpr Index kSmallestBlock = 4 * kKiB;
  if (fetches_all(reading, sizes)) sizes.samples = std::max(sizes.samples, reading.width);
  if (reading.judges) {
    sizes.samples =
        std::max(sizes.samples, std::min(reading.width, divide_up(kSmallestBlock, sizes.pulses)));
  }
  return sizes;
}

Index bytes_of_pulse(const Reading& reading) {
  return reading.stored_width * StoredBox::sample_bytes(reading.train.echo);
}

/// What a step fetches is read while the step before it computes. A CPU's reads should instead stay
/// in its cache, and larger boxes take long to pin.
Index fetched_pulses(const Reading& reading, PulseReader::Sizes sizes, const Device& device) {
  const bool takes_step = !device.shares_host_memory() &&
                          capped_product(sizes.step, bytes_of_pulse(reading)) <= 128 * kMiB;
  return sizes.fetches ? std::max(sizes.pulses, takes_step ? sizes.step : 0) : 0;
}

/// A CPU reads a period again as fast as it would copy one that it held. Small steps show that
/// memory is short.
bool holds_periods(const Reading& reading, PulseReader::Sizes sizes, const Device& device) {
  constexpr Index kMostSteps = 512;
  const Index bytes = bytes_of_pulse(reading);
  const Index step = fetched_pulses(reading, sizes, device);
  return !device.shares_host_memory() && !StoredBox::is_in_place(reading.train.echo, device) &&
         fetches_all(reading, sizes) && capped_product(step, bytes) >= kMiB &&
         sizes.period > step && sizes.period <= std::min(kMostSteps, 16 * (step - 1)) * step &&
         capped_product(sizes.period, bytes) <= 8 * kGiB;
}

/// Writes the tiles of `delays`, and returns how many there are. With `gates`, each tile lies
/// either within those or outside them.
Index cut_into_tiles(const Stretches& delays, const Stretches* gates, const StoredBox& box,
                     View<Tile> tiles) {
  Index count = 0;
  Index column = 0;
  for (const Range stretch : delays) {
    for (Index delay = stretch.begin; delay < stretch.end;) {
      Index end = std::min(stretch.end, delay + Tile::kLongest);
      bool in_gates = false;
      if (gates != nullptr) {
        const auto next = std::ranges::upper_bound(*gates, delay, {}, &Range::end);
        in_gates = next != gates->end() && next->begin <= delay;
        if (next != gates->end()) end = std::min(end, in_gates ? next->end : next->begin);
      }
      if (count == tiles.size()) throw InternalError("a block has too many tiles");
      tiles[count] = {delay, column, static_cast<int>(end - delay), in_gates};
      box.locate(tiles[count++]);
      column += end - delay;
      delay = end;
    }
  }
  return count;
}

}  // namespace

PulseReader::PulseReader(const Reading& reading, Sizes sizes, const Device& device, Packing& input,
                         Packing& resident)
    : reading_(reading),
      sizes_(widened_sizes(reading, sizes)),
      fetches_all_(fetches_all(reading, sizes)),
      fetched_pulses_(fetched_pulses(reading, sizes, device)),
      holds_periods_(holds_periods(reading, sizes, device)),
      store_(
          reading,
          {.fetched_pulses = fetched_pulses_,
           .held_pulses = holds_periods_   ? sizes.period
                          : reading.judges ? sizes.pulses
                                           : 0,
           .width = fetches_all_ ? reading.stored_width : stored_width_of(reading, sizes_.samples)},
          device, input, resident),
      most_stretches_(stretches_within(reading.train, sizes_.samples)) {
  const PulseTrain& train = reading.train;
  const Index pulses = sizes.pulses;
  const Index codes = train.has_one_code ? 1 : pulses + reading.most_senders;
  samples_ = resident.add<Complex64>(pulses * train.channel_count(), sizes_.samples);
  mask_ = resident.add<Complex64>(train.rx_mask ? pulses : 0, samples_.shape[1]);
  codes_ = resident.add<Complex64>(codes, train.code_length);
  code_window_ = resident.add<float>(length_of(reading.code_window));

  const auto declare_tables = [&input](Index rows, Index tiles) {
    return Tables{input.add<Tile>(tiles), input.add<StoredPiece>(rows)};
  };
  const Index tiles = 3 * most_stretches_ + divide_up(most_samples(), Tile::kLongest);
  tables_[PulseStore::kEcho] = declare_tables(pulses, tiles);
  tables_[PulseStore::kTx] = declare_tables(codes, divide_up(train.code_length, Tile::kLongest));
  if (train.rx_mask) tables_[PulseStore::kMask] = declare_tables(pulses, tiles);
  const Index terms = train.channel_count() * length_of(train.channels.front().terms);
  terms_ = input.add<ChannelTerm>(terms > 1 ? terms : 0);
  starts_ = input.add<Index>(train.places.listed != nullptr ? pulses + reading.most_neighbours : 0);
  rx_windows_ = input.add<Range>(std::max<Index>(1, length_of(train.rx_windows)));
  staged_window_ = input.add<float>(length_of(reading.code_window));
  sightings_ = input.add<unsigned>(pulses);
  sums_ = input.add<SampleSums>(pulses);
  energies_ = input.add<double>(pulses);
}

PulseStore::Fetched PulseReader::fetch(Range pulses, const Stretches& delays, bool surveyed,
                                       std::byte* input) const {
  if (pulses.empty() || pulses.size() > fetched_pulses_ || holds_periods_) return store_.nothing();
  return store_.fetch(pulses, surveyed && fetches_all_ ? reading_.all : delays, input);
}

void PulseReader::begin(const PulseStore::Fetched& fetched, StepQueue& queue) {
  queue_ = &queue;
  store_.begin(fetched);
  if (reading_.code_window.empty() || std::exchange(has_window_, true)) return;
  const View<float> window = queue.upload_all(staged_window_, reading_.code_window);
  queue.stream().copy(code_window_.in(queue.memory().resident), window, window.bytes());
}

void PulseReader::hold(Range pulses) {
  if (holds_periods_) store_.hold(pulses, reading_.all, *queue_);
}

PulsePlaces PulseReader::places_on_device(Range pulses) {
  PulsePlaces places = train().places;
  if (places.listed == nullptr) return places;
  const Range known = reading_.neighbours_of(pulses);
  const std::span starts(places.listed + (known.begin - places.scheduled.begin), known.size());
  places.listed = queue_->upload_all(starts_, starts);
  places.scheduled = known;
  return places;
}

ConvertKernel PulseReader::conversion(PulseStore::Array array, Range pulses,
                                      const Stretches& delays, const PulsePlaces& places,
                                      Field<Complex64, 2> out, bool marks_gates) {
  const auto [box, values] = store_.find(array, pulses, delays, *queue_);
  const Tables& tables = tables_[array];
  const View<const Tile> tiles = queue_->upload_some(tables.tiles, [&](View<Tile> room) {
    return cut_into_tiles(delays, marks_gates ? &train().windows->stretches() : nullptr, box, room);
  });
  return {
      .stored = box.at(values, queue_->upload_all(tables.pieces, box.pieces_of(pulses))),
      .block = {out.in(queue_->memory().resident), tiles, pulses.begin, places},
      .only_term = {array == PulseStore::kTx ? train().tx.channels().begin : box.channels().begin}};
}

void PulseReader::convert_codes(PulseBlock& block) {
  const PulseTrain& pulse_train = train();
  if (has_window_) block.code_window = code_window_.in(queue_->memory().resident);
  PulsePlaces places = pulse_train.tx_places;
  if (places.is_stream) {
    places.scheduled = block.places.scheduled;
    places.listed = block.places.listed;
  }
  const Range senders = reading_.senders_of(block.pulses);
  const Range rows = pulse_train.has_one_code ? Range{0, 1} : senders;
  const ConvertKernel kernel =
      conversion(PulseStore::kTx, rows, {{0, pulse_train.code_length}}, places,
                 codes_.shaped(rows.size(), pulse_train.code_length), false);
  launch(queue_->stream(), kernel);
  block.codes = {kernel.block.values, senders};
}

void PulseReader::convert_echo(PulseBlock& block, const Stretches& delays,
                               const BlockOptions& options, unsigned* sightings) {
  const PulseTrain& pulse_train = train();
  const Range pulses = block.pulses;
  const Index width = samples_in(delays);
  const bool marks_gates = sightings != nullptr;
  View<const Complex64, 2> mask;
  if (pulse_train.rx_mask) {
    const ConvertKernel flags = conversion(PulseStore::kMask, pulses, delays, block.places,
                                           mask_.shaped(pulses.size(), width), false);
    launch(queue_->stream(), flags);
    mask = flags.block.values;
  }
  ConvertKernel kernel = conversion(PulseStore::kEcho, pulses, delays, block.places,
                                    samples_.shaped(pulses.size(), width), marks_gates);
  kernel.rx_windows = queue_->upload_all(
      rx_windows_, options.rx_windows != nullptr ? *options.rx_windows : pulse_train.rx_windows);
  kernel.mask = mask;
  kernel.transmitted = pulse_train.blanks_tx ? pulse_train.code_length : 0;
  kernel.only_term = pulse_train.channels.front().terms.front();
  if (terms_.size() > 0) {
    const View<ChannelTerm> terms = queue_->upload(terms_, [&](View<ChannelTerm> host) {
      ChannelTerm* next = host;
      for (const EchoChannel& channel : pulse_train.channels)
        next = std::ranges::copy(channel.terms, next).out;
    });
    kernel.terms = {terms,
                    {pulse_train.channel_count(), terms.size() / pulse_train.channel_count()}};
  }
  kernel.sightings = sightings;
  launch(queue_->stream(), kernel);
  block.samples = {kernel.block.values, {pulse_train.channel_count(), pulses.size(), width}};
  block.tiles = kernel.block.tiles;
}

PulseBlock PulseReader::read(Range pulses, const Stretches& delays, const BlockOptions& options) {
  const bool is_judged = reading_.judges && options.judged;
  bool judges_now = is_judged && !has_verdicts(pulses);
  if (judges_now &&
      (options.rx_windows != nullptr || !contains(delays, train().windows->stretches()))) {
    judge(pulses);
    judges_now = false;
  }
  PulseBlock block{.pulses = pulses, .places = places_on_device(pulses)};
  if (options.with_codes) {
    // Codes and samples of one recording then take one read.
    store_.hold(pulses, delays, *queue_);
    convert_codes(block);
  }
  convert_echo(block, delays, options, judges_now ? cleared_sightings(pulses) : nullptr);
  if (!is_judged) return block;
  if (judges_now) queue_->start_download(sightings_.shaped(pulses.size()));
  measure_codes(block);
  if (judges_now) take_verdicts(pulses, sightings_.in(queue_->memory().staging));
  apply_verdicts(block);
  return block;
}

PulseBlock PulseReader::read_codes(Range pulses) {
  PulseBlock block{.pulses = pulses, .places = places_on_device(pulses)};
  convert_codes(block);
  measure_codes(block);
  return block;
}

void PulseReader::apply_verdicts(PulseBlock& block) const {
  const Verdict* verdicts = &verdicts_[block.pulses.begin - first_verdict_];
  for (Index i = 0; i < block.pulses.size(); ++i) {
    if (verdicts[i] == Verdict::lost) block.energies[i] = 0;
  }
}

View<const SampleSums> PulseReader::sum_codes(const PulseBlock& block, const float* window) {
  const BlockCodes& codes = block.codes;
  const Range rows{codes.row_of(block.pulses.begin), codes.row_of(block.pulses.end - 1) + 1};
  const Field<SampleSums> sums = sums_.shaped(rows.size());
  launch(queue_->stream(),
         SumCodesKernel{codes.values.part(rows), window, sums.in(queue_->memory().input)});
  return queue_->download(sums);
}

View<const SampleSums> PulseReader::sum_samples(SumSamplesKernel kernel) {
  const Field<SampleSums> sums = sums_.shaped(kernel.block.values.shape[0]);
  kernel.sums = sums.in(queue_->memory().input);
  launch(queue_->stream(), kernel);
  return queue_->download(sums);
}

void PulseReader::measure_codes(PulseBlock& block) {
  const View<const SampleSums> sums = sum_codes(block, block.code_window);
  block.energies.resize(block.pulses.size());
  for (Index i = 0; i < block.pulses.size(); ++i) {
    const SampleSums& code = sums[sums.size() > 1 ? i : 0];
    block.energies[i] = code.count == static_cast<double>(train().code_length) ? code.energy : 0;
  }
}

void PulseReader::remeasure_codes(PulseBlock& block) {
  const std::vector<double> before = block.energies;
  if (before.empty()) return;
  measure_codes(block);
  for (std::size_t i = 0; i < before.size(); ++i) block.energies[i] *= before[i] > 0 ? 1 : 0;
}

View<const double> PulseReader::upload_energies(const PulseBlock& block) {
  return queue_->upload_all(energies_, block.energies);
}

bool PulseReader::has_verdicts(Range pulses) const {
  const Range known = shifted(pulses, -first_verdict_);
  return contains(Range{0, length_of(verdicts_)}, known) &&
         std::count(&verdicts_[known.begin], &verdicts_[known.begin] + known.size(),
                    Verdict::unknown) == 0;
}

unsigned* PulseReader::cleared_sightings(Range pulses) {
  const View<unsigned> sightings = sightings_.shaped(pulses.size()).in(queue_->memory().input);
  queue_->clear(sightings);
  return sightings;
}

void PulseReader::judge(Range pulses) {
  if (has_verdicts(pulses)) return;
  unsigned* sightings = cleared_sightings(pulses);
  for_each_part(pulses, train().windows->stretches(), [&](Range some, const Stretches& delays) {
    PulseBlock block{.pulses = some, .places = places_on_device(some)};
    convert_echo(block, delays, {}, sightings + (some.begin - pulses.begin));
  });
  take_verdicts(pulses, queue_->download(sightings_.shaped(pulses.size())));
}

void PulseReader::take_verdicts(Range pulses, const unsigned* sightings) {
  constexpr Index kMostVerdicts = kMiB;
  if (pulses.begin < first_verdict_ || pulses.end > first_verdict_ + kMostVerdicts) {
    first_verdict_ = pulses.begin;
    verdicts_.clear();
  }
  verdicts_.resize(std::max(length_of(verdicts_), pulses.end - first_verdict_), Verdict::unknown);
  const unsigned telling = train().marks_unusable ? kSawSignal : kSawSignal | kSawNonFinite;
  std::transform(sightings, sightings + pulses.size(), &verdicts_[pulses.begin - first_verdict_],
                 [telling](unsigned seen) {
                   return (seen & telling) == kSawSignal ? Verdict::received : Verdict::lost;
                 });
}

void PulseReader::for_each_batch(Range pulses, Index most,
                                 const std::function<void(Range)>& visit) const {
  while ((pulses.begin = std::max(pulses.begin, train().next_recorded(pulses.begin))) <
         pulses.end) {
    const Range batch = piece(pulses, most, 0);
    visit(batch);
    pulses.begin = batch.end;
  }
}

void PulseReader::for_each_part(Range pulses, const Stretches& delays,
                                const std::function<void(Range, const Stretches&)>& visit,
                                const std::function<void(Range)>& done) const {
  // A part is as wide as one pulse can be, since long reads are the fastest.
  const Index room = std::min(store_.held_elements(), most_samples());
  const auto fitting_pulses = [&](const Stretches& part) {
    return std::min(
        {sizes_.pulses, most_samples() / samples_in(part),
         store_.held_elements() / std::max<Index>(1, StoredBox::width_for(train().places, part))});
  };
  std::vector<Stretches> parts;
  Index batch = sizes_.pulses;
  for (auto [next, delay] = std::pair(delays.begin(), delays.front().begin);
       next != delays.end();) {
    Stretches& part = parts.emplace_back();
    for (Index left = room;
         next != delays.end() && left > 0 && length_of(part) < most_stretches_;) {
      part.push_back({delay, std::min(next->end, delay + left)});
      left -= part.back().size();
      delay = part.back().end;
      if (delay < next->end) continue;
      if (++next != delays.end()) delay = next->begin;
    }
    // The gaps that are read with a part may leave no room for all of it.
    while (fitting_pulses(part) == 0) {
      const Index kept = part.size() > 1 ? 0 : part.back().size() / 2;
      if (part.size() == 1 && kept == 0) throw InternalError("a block has no room for a sample");
      delay = part.back().end = part.back().begin + kept;
      if (kept == 0) part.pop_back();
      next = std::ranges::upper_bound(delays, delay, {}, &Range::end);
    }
    batch = std::min(batch, fitting_pulses(part));
  }
  for_each_batch(pulses, batch, [&](Range some) {
    for (const Stretches& part : parts) visit(some, part);
    if (done) done(some);
  });
}

}  // namespace gpuproc
