#include "ops/pulsed/pulse_doppler/steps.hpp"

#include "ops/launch.hpp"

namespace gpuproc::doppler {
namespace {

template <class T>
Field<T> advanced(Field<T> field, Index count) {
  return {field.offset + count * Index{sizeof(T)}};
}

}  // namespace

Steps::Steps(const Periods& periods, const PulseDopplerOptions& options, Datasets datasets,
             Tiling tiling, Device& device, std::shared_ptr<DetectedCells> found)
    : periods_(periods),
      options_(options),
      datasets_(datasets),
      sizes_(periods, options, tiling, device),
      input_(periods, options, sizes_),
      resident_(periods, options, sizes_, device),
      found_(std::move(found)),
      reader_(periods, window_weights(options.range_window, periods.train().code_length),
              device.pool()),
      correlation_(periods.train(), options.range_window) {
  resident_.doppler_fft.plan(device, capped_product(periods.count(), periods.gates()));
  if (!resident_.segment_fft) return;
  resident_.segment_fft->plan(
      device, capped_product(periods.train().pulse_count,
                             2 * sizes_.compression.most_segments(periods.gates())));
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

Step Steps::compress(Range pulses, Range gates, bool restart, bool into_output, Field<Complex64> to,
                     std::byte* input) {
  const PulseTrain& train = periods_.train();
  if (tile_.gates != gates) tile_ = sizes_.compression.tile_of(gates);
  std::ranges::copy(tile_.offsets, input_.offsets.in(input).data);
  std::ranges::copy(tile_.gate_at, input_.gate_at.in(input).data);
  reader_.read(pulses, tile_, restart,
               {input_.samples.in(input), input_.codes.in(input),
                has_gate_weights(train) ? input_.gate_weights.in(input).data : nullptr});

  const bool one_code = PulseReader::has_one_code(train);
  const CompressKernel sized{.are_short = PulseReader::has_short_samples(periods_),
                             .sample_count = tile_.samples->samples(),
                             .pulses = pulses.size(),
                             .code_count = one_code ? 1 : pulses.size(),
                             .code_length = train.code_length,
                             .gates = gates.size(),
                             .has_spectra = has_spectra_};
  has_spectra_ = one_code && (has_spectra_ || !pulses.empty());
  const Index sample_bytes = PulseReader::sample_bytes(periods_);
  return {input_.samples.offset + sized.pulses * sized.sample_count * sample_bytes,
          [this, sized, into_output, to](const StepMemory& memory, Stream& stream) {
            if (sized.pulses == 0) return;
            CompressKernel kernel = sized;
            kernel.samples = input_.samples.in(memory.input);
            kernel.codes = input_.codes.in(memory.input);
            kernel.offsets = input_.offsets.in(memory.input);
            kernel.gate_at = input_.gate_at.in(memory.input);
            if (resident_.segment_fft) kernel.fft = resident_.segment_fft->in(memory.resident);
            kernel.spectra = resident_.spectra.in(memory.resident);
            kernel.out = to.in(into_output ? memory.output : memory.resident);
            launch(stream, kernel);
          }};
}

Step Steps::compressed_step(Range pulses, Range gates, std::byte* input) {
  Step step = compress(pulses, gates, true, true, {}, input);
  step.results = {{{datasets_.compressed, pulses, gates}}};
  return step;
}

Step Steps::map_step(Range maps, Range tested, Index batch, std::byte* input) {
  const Range gates = intersect({0, periods_.gates()},
                                {tested.begin - options_.halo(), tested.end + options_.halo()});
  const Range all{periods_.pulses(maps.begin).begin, periods_.pulses(maps.end - 1).end};
  const Index skipped = batch * sizes_.pulses;
  // A short last period leaves its last batches empty.
  const Range pulses = intersect(all, {all.begin + skipped, all.begin + skipped + sizes_.pulses});
  Step step = compress(pulses, gates, batch == 0, false,
                       advanced(resident_.compressed, skipped * gates.size()), input);
  if (skipped + sizes_.pulses < periods_.length()) return step;

  const bool shared_rules = write_rules(maps, input);
  step.compute = [first = std::move(step.compute), last = finish_maps(maps, tested, shared_rules)](
                     const StepMemory& memory, Stream& stream) {
    first(memory, stream);
    last(memory, stream);
  };
  name_results(maps, tested, step);
  return step;
}

bool Steps::write_rules(Range maps, std::byte* input) {
  const PulseTrain& train = periods_.train();
  const auto valid_pulses = [&](Index map) {
    const std::vector<char>& valid = reader_.period(map).valid;
    return length_of(valid) - std::ranges::count(valid, 0);
  };
  bool shared = !has_gate_weights(train);
  for (Index map = maps.begin; map < maps.end; ++map)
    shared = shared && valid_pulses(map) == periods_.length();

  for (Index i = 0; i < maps.size(); ++i) {
    const PulseReader::Period& period = reader_.period(maps.begin + i);
    const Index valid = input_.valid_pulses.in(input)[i] = valid_pulses(maps.begin + i);
    const bool is_full = valid == periods_.length();
    std::optional<MapRules>& rules = is_full ? full_rules_ : other_rules_;
    if (!rules || (!is_full && period.valid != other_pulses_)) {
      rules.emplace(period.valid, options_, train.gates, correlation_);
    }
    if (!is_full) other_pulses_ = period.valid;
    std::ranges::copy(rules->weights, input_.weights.in(input) + i * periods_.length());
    std::ranges::copy(rules->shares, input_.shares.in(input) + i * periods_.length());
    if (period.tally)
      period.tally->write({input_.gate_pulses, advanced(input_.levels, 2 * i)}, input_.gate_scales,
                          input);
    if (shared && i > 0) continue;
    std::ranges::copy(rules->lifts, input_.lifts.in(input) + i * *options_.nfft);
    rules->write(tile_.gates,
                 std::span(input_.gate_scales.in(input).data,
                           has_gate_weights(train) ? tile_.gates.size() : 0),
                 input_.rules.in(input) + i * tile_.gates.size());
  }
  return shared;
}

Steps::Launch Steps::finish_maps(Range maps, Range tested, bool shared_rules) const {
  return [this, maps, tested, shared_rules, gates = tile_.gates](const StepMemory& memory,
                                                                 Stream& stream) {
    const OutputFields output(periods_, options_, sizes_, maps);
    const Complex64* compressed = resident_.compressed.in(memory.resident);
    Complex64* means =
        options_.mti == Mti::mean ? resident_.means.in(memory.resident).data : nullptr;
    float* power =
        options_.keep.map ? output.power.in(memory.output) : resident_.power.in(memory.resident);
    const GateRule* rules = input_.rules.in(memory.input);
    if (means != nullptr) {
      launch(stream, MeanPulseKernel{compressed, input_.shares.in(memory.input), maps.size(),
                                     periods_.length(), gates.size(), means});
    }
    launch(stream, DopplerKernel{{.compressed = compressed,
                                  .maps = maps.size(),
                                  .pulses = periods_.length(),
                                  .gates = gates.size(),
                                  .means = means,
                                  .taps = options_.taps(),
                                  .weights = input_.weights.in(memory.input),
                                  .mirrored = options_.flip_doppler,
                                  .rules = rules,
                                  .rule_stride = shared_rules ? 0 : gates.size(),
                                  .power = power},
                                 resident_.doppler_fft.in(memory.resident)});
    stream.fill(output.hit_count.in(memory.output), std::byte{0}, sizeof(std::uint32_t));
    launch(stream, CfarKernel{.power = power,
                              .maps = maps.size(),
                              .gates = gates.size(),
                              .lines = *options_.nfft,
                              .tested = {tested.begin - gates.begin, tested.end - gates.begin},
                              .window = options_.cfar_window(),
                              .rules = rules,
                              .lifts = input_.lifts.in(memory.input),
                              .shares_rules = shared_rules,
                              .count = output.hit_count.in(memory.output),
                              .hits = output.hits.in(memory.output)});
    if (tested.begin > 0) return;
    stream.copy(output.valid_pulses.in(memory.output), input_.valid_pulses.in(memory.input),
                maps.size() * Index{sizeof(Index)});
    for (Index i = 0; i < maps.size(); ++i) {
      output.findings.store({{}, advanced(input_.levels, 2 * i)}, maps.begin + i, gates, memory,
                            stream);
    }
  };
}

void Steps::name_results(Range maps, Range tested, Step& step) const {
  const OutputFields output(periods_, options_, sizes_, maps);
  const Index lines = *options_.nfft;
  if (tested.begin == 0) {
    step.results = {{{0, maps, {0, 1}}, output.valid_pulses.offset}};
    output.findings.append_to(step.results);
  }
  const Index together = tested == tile_.gates ? maps.size() : 1;
  for (Index i = 0; options_.keep.map && i < maps.size(); i += together) {
    const Index first_row = i * tile_.gates.size() + tested.begin - tile_.gates.begin;
    step.results.push_back({{datasets_.power,
                             {maps.begin + i, maps.begin + i + together},
                             {tested.begin * lines, tested.end * lines}},
                            advanced(output.power, first_row * lines).offset});
  }
  step.collected_bytes = output.hits_end;
  step.collect = [found = found_, count = output.hit_count, hits = output.hits, maps, tested,
                  lines](const std::byte* buffer) {
    std::vector<DetectedCell> cells;
    for (const Hit hit : std::span(hits.in(buffer).data, *count.in(buffer))) {
      const Index row = hit.cell / lines;
      cells.push_back({maps.begin + row / tested.size(), tested.begin + row % tested.size(),
                       hit.cell % lines, hit.snr});
    }
    found->add(cells);
  };
}

}  // namespace gpuproc::doppler
