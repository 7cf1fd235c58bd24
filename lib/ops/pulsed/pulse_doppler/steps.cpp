#include "ops/pulsed/pulse_doppler/steps.hpp"

#include "kernels/common/phasor.hpp"
#include "kernels/pulse_doppler/sweeps.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/pulse_doppler/found_cells.hpp"

namespace gpuproc::doppler {

Steps::Steps(const Periods& periods, const PulseDopplerOptions& options, Tiling tiling,
             const Device& device)
    : periods_(periods),
      options_(options),
      pool_(device.pool()),
      sizes_(periods, options, tiling, device),
      resident_(periods, options, sizes_, device),
      offsets_(input_.add<Index>(sizes_.gates)),
      gate_at_(input_.add<int>(sizes_.compression.most_samples(sizes_.gates))),
      sweep_window_(input_.add<float>(periods.train().sweep ? periods.train().code_length : 0)),
      turns_(input_.add<Complex64>(periods.train().sweep ? sizes_.gates : 0)),
      // The pulses for /compressed may begin and end within periods.
      feed_(periods, {.conjugate = false, .may_share = true},
            {sizes_.pulses, gate_at_.size(), sizes_.gates,
             sizes_.maps + (options.keep.compressed ? 1 : 0)},
            device, input_, resident_.packing),
      rules_(input_.add<std::byte>(
          RuleFields(periods, options, sizes_.maps, sizes_.gates).packing.bytes())),
      gate_scales_(input_.add<float>(periods.has_gate_weights() ? sizes_.maps : 0, sizes_.gates)) {}

Footprint Steps::footprint() const {
  return {input_.bytes(),
          OutputFields(periods_, options_, sizes_, {0, sizes_.maps}, sizes_.gates).bytes(),
          resident_.packing.bytes()};
}

void Steps::start(Device& device, Datasets datasets, Cfar cfar) {
  datasets_ = datasets;
  cfar_ = std::move(cfar);
  if (periods_.train().sweep) sweep_tables_.emplace(periods_.train(), options_);
  twiddles_.resize(RuleFields(periods_, options_, 1, 1).twiddles.size());
  for (Index k = 0; k < length_of(twiddles_); ++k)
    twiddles_[k] = phasor(-static_cast<double>(k) / static_cast<double>(*options_.nfft));
  kept_rules_.resize(pool_.threads());
  if (!periods_.train().has_one_code) {
    static const CleaningOptions kNone;
    codes_.emplace(code_reading_.emplace(periods_.train(), Reading::Needs()), kNone, Range{0, 1},
                   device.pool());
  }
  resident_.doppler_fft.plan(device);
  if (resident_.segment_fft) resident_.segment_fft->plan(device);
}

Attributes Steps::summary() const {
  return {
      {"path", to_string(resident_.doppler_fft.path())},
      {"nfft", *options_.nfft},
      {"compression", resident_.segment_fft ? to_string(resident_.segment_fft->path()) : "direct"},
      {"segment_length", sizes_.compression.fft_length()}};
}

Step Steps::read(Range rows, Index index, std::byte* input) {
  const Range all_gates{0, periods_.gates()};
  const Range maps{divide_up(rows.begin, periods_.length()),
                   divide_up(rows.end, periods_.length())};
  const Index tiles = divide_up(all_gates.size(), sizes_.tested);
  const Index batches = divide_up(periods_.length(), sizes_.pulses);
  const Index for_maps = divide_up(maps.size(), sizes_.maps) * tiles * batches;
  const Index for_pulses =
      options_.keep.compressed ? divide_up(rows.size(), sizes_.pulses) * tiles : 0;

  Step step{.compute = [](const StepMemory& /*memory*/, Stream& /*stream*/) {}};
  if (index < for_maps) {
    step =
        map_step(piece(maps, sizes_.maps, index / batches / tiles),
                 piece(all_gates, sizes_.tested, index / batches % tiles), index % batches, input);
  } else if (for_pulses > 0) {
    step = compressed_step(piece(rows, sizes_.pulses, (index - for_maps) / tiles),
                           piece(all_gates, sizes_.tested, (index - for_maps) % tiles), input);
  }
  step.steps_in_chunk = std::max<Index>(1, for_maps + for_pulses);
  return step;
}

const Steps::Correlations& Steps::correlations_of(Range maps) {
  if (std::exchange(correlated_, maps) == maps) return correlations_;
  correlations_.assign(maps.size(), cfar_.rules->usual());
  constexpr Index kMapsWorthAThread = 4;
  pool_.for_each_piece(codes_ ? maps.size() : 0, kMapsWorthAThread, [&](Range some) {
    for (Index i = some.begin; i < some.end; ++i)
      correlations_[i] = cfar_.rules->correlation_of(*codes_, periods_.pulses(maps.begin + i));
  });
  return correlations_;
}

FeedStep Steps::fetch(Range pulses, Range gates, bool begins, std::byte* input) {
  if (!tile_.set || tile_.set->gates != gates) tile_ = sizes_.compression.tile_of(gates);
  std::ranges::copy(sweep_tables_ ? sweep_tables_->bins : tile_.set->columns(),
                    offsets_.in(input).begin());
  if (sweep_tables_) {
    std::ranges::copy(sweep_tables_->window, sweep_window_.in(input).begin());
    std::ranges::copy(sweep_tables_->turns, turns_.in(input).begin());
  }
  std::ranges::copy(tile_.gate_at, gate_at_.in(input).begin());
  return feed_.fetch(pulses, tile_.set, begins, input);
}

void Steps::compress(View<Complex64, 3> out, Range rows, const StepMemory& memory, Stream& stream) {
  if (rows.empty()) return;
  const Index all = sizes_.channels * rows.size();
  if (sweep_tables_ && rows.size() == out.shape[1]) {
    // The channels then follow each other in both arrays, and take one launch.
    return transform_sweeps({fed_->samples.data, {all, fed_->samples.shape[2]}},
                            {out.data, {all, out.shape[2]}}, memory, stream);
  }
  for (Index channel = 0; channel < sizes_.channels; ++channel) {
    const View<Complex64, 2> own = out[channel].part(rows);
    sweep_tables_ ? transform_sweeps(fed_->samples[channel], own, memory, stream)
                  : correlate_pulses(channel, own, memory, stream);
  }
}

void Steps::transform_sweeps(View<const Complex64, 2> sweeps, View<Complex64, 2> out,
                             const StepMemory& memory, Stream& stream) const {
  launch(stream, SweepKernel{sweeps, sweep_window_.in(memory.input), options_.flip_doppler,
                             resident_.segment_fft.value().in(memory.resident),
                             offsets_.in(memory.input), turns_.in(memory.input), out});
}

void Steps::correlate_pulses(Index channel, View<Complex64, 2> out, const StepMemory& memory,
                             Stream& stream) {
  const View<const Complex64, 2> samples = fed_->samples[channel];
  const Fft fft = resident_.segment_fft ? resident_.segment_fft->in(memory.resident) : Fft();
  launch(stream, CompressKernel{.samples = samples,
                                .sample_count = samples.shape[1],
                                .pulses = out.shape[0],
                                .codes = fed_->codes,
                                .code_count = fed_->codes.shape[0],
                                .code_length = fed_->codes.shape[1],
                                .offsets = offsets_.in(memory.input),
                                .gate_at = gate_at_.in(memory.input),
                                .gates = out.shape[1],
                                .fft = fft,
                                .spectra = resident_.spectra.in(memory.resident),
                                .has_spectra = has_spectra_ || channel > 0,
                                .out = out});
  // A step without a valid pulse has a code of zeros.
  has_spectra_ =
      has_spectra_ || (periods_.train().has_one_code && std::ranges::max(fed_->energies) > 0);
}

Step Steps::compressed_step(Range pulses, Range gates, std::byte* input) {
  const FeedStep fetched = fetch(pulses, gates, true, input);
  const Field<Complex64, 3> out =
      OutputFields(periods_, options_, sizes_, {}, 0)
          .compressed.shaped(sizes_.channels, pulses.size(), gates.size());
  std::vector<FinishedBlock> results;
  results.reserve(sizes_.channels);
  for (Index channel = 0; channel < sizes_.channels; ++channel) {
    results.push_back({{datasets_.compressed, pulses, shifted(gates, channel * periods_.gates())},
                       out.part({channel, channel + 1}).offset});
  }
  return {.input_bytes = fetched.fetched.input_bytes,
          .compute =
              [this, out](const StepMemory& memory, Stream& stream) {
                compress(out.in(memory.output), {0, out.shape[1]}, memory, stream);
              },
          .results = std::move(results),
          .prepare =
              [this, fetched](const StepMemory& memory, Stream& stream) {
                StepQueue queue(memory, stream);
                fed_ = &feed_.prepare(fetched, queue);
              }};
}

Step Steps::map_step(Range maps, Range tested, Index batch, std::byte* input) {
  const Range gates = intersect({0, periods_.gates()},
                                {tested.begin - options_.halo(), tested.end + options_.halo()});
  const Range all{periods_.pulses(maps.begin).begin, periods_.pulses(maps.end - 1).end};
  const Index skipped = batch * sizes_.pulses;
  // A short last period leaves its last batches empty.
  const Range pulses = intersect(all, {all.begin + skipped, all.begin + skipped + sizes_.pulses});
  const bool ends = skipped + sizes_.pulses >= periods_.length();
  const FeedStep fetched = fetch(pulses, gates, batch == 0, input);
  const Field<Complex64, 3> out =
      resident_.compressed.shaped(sizes_.channels, maps.size() * periods_.length(), gates.size());

  Step step{.input_bytes = fetched.fetched.input_bytes};
  const Correlations correlations = ends ? correlations_of(maps) : Correlations();
  step.prepare = [=, this](const StepMemory& memory, Stream& stream) {
    StepQueue queue(memory, stream);
    fed_ = &feed_.prepare(fetched, queue);
    if (fetched.begins) {
      valid_.clear();
      energies_.clear();
    }
    energies_.insert(energies_.end(), fed_->sent_energies.begin(), fed_->sent_energies.end());
    for (const double energy : fed_->energies) valid_.push_back(energy > 0 ? 1 : 0);
    if (ends) upload_rules(maps, correlations, *fetched.gates, queue);
  };
  step.compute = [=, this](const StepMemory& memory, Stream& stream) {
    compress(out.in(memory.resident), {skipped, skipped + pulses.size()}, memory, stream);
    if (ends) finish_maps(maps, tested, gates, memory, stream);
  };
  if (ends) name_results(maps, tested, gates, step);
  return step;
}

void Steps::upload_rules(Range maps, const Correlations& correlations, const GateSet& gates,
                         StepQueue& queue) {
  View<const float, 2> scales;
  if (periods_.has_gate_weights()) {
    const Field<float, 2> staged = gate_scales_.shaped(maps.size(), gates.gates.size());
    queue.stream().copy(staged.in(queue.memory().input), fed_->totals.scales,
                        fed_->totals.scales.bytes());
    scales = queue.download(staged);
  }
  const bool are_alike = std::ranges::count(valid_, 1) == maps.size() * periods_.length() &&
                         std::ranges::count(correlations, correlations.front()) == maps.size();
  shares_rules_ = are_alike && scales.data == nullptr;
  const RuleFields fields(periods_, options_, maps.size(), gates.gates.size());
  const Index bytes = shares_rules_ ? fields.rules.part({1, 1}).offset : fields.packing.bytes();
  const View<std::byte> rules = queue.upload(rules_.shaped(bytes), [&](View<std::byte> host) {
    std::ranges::copy(twiddles_, fields.twiddles.in(host).begin());
    // A map that lacks pulses needs thresholds of its own, which take long to find.
    pool_.for_each_on_workers(
        maps.size(), are_alike ? 1 : pool_.threads(), [&](Index map, int worker) {
          const Range pulses = piece({0, length_of(valid_)}, periods_.length(), map);
          const auto valid = std::span(valid_).subspan(pulses.begin, pulses.size());
          fields.valid_pulses.in(host)[map] = std::ranges::count(valid, 1);
          write_rules(map, rules_for(valid, correlations[map], kept_rules_[worker]), gates.gates,
                      scales.data != nullptr ? scales[map].data : nullptr, fields, host);
        });
  });
  if (gates.gates.begin > 0) return;
  for (Index map = 0; codes_ && options_.range_window == Window::rect && map < maps.size(); ++map) {
    const Range pulses = piece({0, length_of(energies_)}, periods_.length(), map);
    cfar_.found->keep_energies(maps.begin + map,
                               std::span(energies_).subspan(pulses.begin, pulses.size()));
  }
  const OutputFields output(periods_, options_, sizes_, maps, gates.gates.size());
  const View<Index> counts = fields.valid_pulses.in(rules.data);
  queue.stream().copy(output.valid_pulses.in(queue.memory().output), counts, counts.bytes());
  feed_.store_findings(output.findings, gates);
}

MapRules& Steps::rules_for(std::span<const char> valid,
                           const std::shared_ptr<const GateCorrelation>& correlation,
                           KeptRules& kept) const {
  const bool is_usual =
      std::ranges::count(valid, 1) == periods_.length() && correlation == cfar_.rules->usual();
  std::optional<MapRules>& rules = is_usual ? kept.usual : kept.other;
  if (!rules || !rules->is_for(valid, correlation.get()))
    rules.emplace(valid, correlation, options_, periods_.train().gates);
  return *rules;
}

void Steps::write_rules(Index map, MapRules& rules, Range gates, const float* scales,
                        const RuleFields& fields, std::byte* buffer) const {
  std::ranges::copy(rules.weights, fields.weights.in(buffer)[map].begin());
  std::ranges::copy(rules.shares, fields.shares.in(buffer)[map].begin());
  if (shares_rules_ && map > 0) return;
  std::ranges::copy(rules.lifts, fields.lifts.in(buffer)[map].begin());
  rules.write(gates, std::span(scales, scales != nullptr ? gates.size() : 0),
              fields.rules.in(buffer)[map]);
}

DopplerStage Steps::transform_maps(Range maps, Range gates, const StepMemory& memory,
                                   Stream& stream) const {
  const OutputFields output(periods_, options_, sizes_, maps, gates.size());
  const RuleFields fields(periods_, options_, maps.size(), gates.size());
  const std::byte* rules = rules_.in(memory.input);
  const Index rows = maps.size() * gates.size();
  const auto stage_of = [&](Index channel) {
    return DopplerStage{
        .compressed =
            &resident_.compressed.in(memory.resident).data[channel * rows * periods_.length()],
        .maps = maps.size(),
        .pulses = periods_.length(),
        .gates = gates.size(),
        .means = options_.mti == Mti::mean
                     ? &resident_.means.in(memory.resident).data[channel * rows]
                     : nullptr,
        .taps = options_.taps(),
        .weights = fields.weights.in(rules),
        // Sweeps have been conjugated already.
        .mirrored = options_.flip_doppler && !sweep_tables_,
        .rules = fields.rules.in(rules),
        .rule_stride = shares_rules_ ? 0 : gates.size(),
        .power = output.power.size() > 0 ? output.power.in(memory.output)
                                         : resident_.power.in(memory.resident),
        .share = 1 / static_cast<float>(sizes_.channels),
        .adds = channel > 0,
        .cube = options_.keep.cube ? output.cube.in(memory.output)[channel].data : nullptr};
  };
  for (Index channel = 0; channel < sizes_.channels; ++channel) {
    const DopplerStage stage = stage_of(channel);
    if (stage.means != nullptr) {
      launch(stream, MeanPulseKernel{stage.compressed, fields.shares.in(rules), stage.maps,
                                     stage.pulses, stage.gates,
                                     &resident_.means.in(memory.resident).data[channel * rows]});
    }
    launch(stream, DopplerKernel{stage, resident_.doppler_fft.in(memory.resident)});
  }
  return stage_of(0);
}

void Steps::finish_maps(Range maps, Range tested, Range gates, const StepMemory& memory,
                        Stream& stream) const {
  const OutputFields output(periods_, options_, sizes_, maps, gates.size());
  const RuleFields fields(periods_, options_, maps.size(), gates.size());
  const std::byte* rules = rules_.in(memory.input);
  const DopplerStage stage = transform_maps(maps, gates, memory, stream);
  const View<std::uint32_t> counts = output.counts.in(memory.output);
  stream.fill(counts, std::byte{0}, counts.bytes());
  const CfarKernel cfar{.power = stage.power,
                        .maps = maps.size(),
                        .gates = gates.size(),
                        .lines = *options_.nfft,
                        .tested = shifted(tested, -gates.begin),
                        .window = options_.cfar_window(),
                        .rules = fields.rules.in(rules),
                        .lifts = fields.lifts.in(rules),
                        .shares_rules = shares_rules_,
                        .count = &counts[0],
                        .hits = output.hits.in(memory.output)};
  launch(stream, cfar);
  if (sweep_tables_) {
    launch(stream, PointValuesKernel{stage, sizes_.channels, fields.twiddles.in(rules), cfar.count,
                                     cfar.hits});
  } else if (sizes_.channels == 1 && Surroundings::exist(cfar.window, cfar.lines)) {
    const SurroundingsKernel records{cfar, &counts[1]};
    launch(stream, records);
    if (cfar.window.lag_gates > 0)
      launch(stream, LineValuesKernel{records, stage, fields.twiddles.in(rules)});
  }
}

void Steps::name_results(Range maps, Range tested, Range gates, Step& step) const {
  const OutputFields output(periods_, options_, sizes_, maps, gates.size());
  const Index lines = *options_.nfft;
  if (tested.begin == 0) step.results = output.packing.blocks();
  const Index together = tested == gates ? maps.size() : 1;
  for (Index i = 0; options_.keep.map && i < maps.size(); i += together) {
    const Field<float, 2> rows = output.power.shaped(maps.size() * gates.size(), lines)
                                     .part(shifted(tested, i * gates.size() - gates.begin));
    step.results.push_back({{datasets_.power,
                             {maps.begin + i, maps.begin + i + together},
                             {tested.begin * lines, tested.end * lines}},
                            rows.offset});
  }
  for (Index i = 0; i < output.cube.shape[0] * maps.size(); ++i) {
    const Field<Complex64, 2> rows = output.cube.shaped(output.cube.size() / lines, lines)
                                         .part(shifted(tested, i * gates.size() - gates.begin));
    step.results.push_back({{datasets_.cube, shifted({0, 1}, maps.begin + i % maps.size()),
                             shifted({tested.begin * lines, tested.end * lines},
                                     i / maps.size() * periods_.gates() * lines)},
                            rows.offset});
  }
  collect_cells(periods_.train(), options_, output, maps, tested, cfar_.found, step);
}

}  // namespace gpuproc::doppler
