#include "ops/pulsed/search/search.hpp"

#include <atomic>
#include <numeric>

#include "core/error.hpp"
#include "kernels/search/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/feed/fft_choice.hpp"
#include "ops/pulsed/feed/pulse_feed.hpp"
#include "ops/pulsed/search/threshold.hpp"

namespace gpuproc {
namespace {

/// Those after /pulses, in this order.
enum Map { kPower, kVelocity, kAcceleration, kNoise, kMaps };

double required(std::optional<double> value, const PulseTrain& train, const char* name,
                const char* flag) {
  if (value) return *value;
  throw InputError("{}: search needs the {} in Hz, but the input does not give it; pass {}",
                   train.echo->name(), name, flag);
}

/// The decimated samples from the start of a period's first pulse to the end of its last.
Index span_of(const PulseTrain& train, Range pulses, Index decimation) {
  return (train.time(pulses.end - 1) - train.time(pulses.begin)) / decimation +
         divide_up(train.code_length, decimation);
}

void require_whole_blocks(const PulseTrain& train, Range pulses, Index decimation) {
  const Index start = train.time(pulses.begin);
  for (Index pulse = pulses.begin + 1; decimation > 1 && pulse < pulses.end; ++pulse) {
    const Index apart = train.time(pulse) - start;
    if (apart % decimation == 0) continue;
    throw UsageError(
        "pulses {} and {} of one period start {} samples apart, which is not a multiple of "
        "--decimate {}; choose a divisor, such as {}, or --coherent 1",
        train.first_pulse + pulses.begin, train.first_pulse + pulse, apart, decimation,
        std::gcd(apart, decimation));
  }
}

/// The pulses of the period with the longest span. Throws UsageError if a period does not fit.
Range longest_period(const Periods& periods, Index decimation) {
  const PulseTrain& train = periods.train();
  Range longest = periods.pulses(0);
  Index longest_span = 0;
  for (Index period = 0; periods.length() > 1 && period < periods.count();) {
    const Range pulses = periods.pulses(period);
    const Index span = span_of(train, pulses, decimation);
    require_fft_length(span, span);
    require_whole_blocks(train, pulses, decimation);
    if (span > longest_span) longest = pulses;
    longest_span = std::max(longest_span, span);
    period = std::max(period + 1, train.next_recorded(pulses.end) / periods.length());
  }
  return longest;
}

class Search final : public Computation {
 public:
  Search(PulseTrain pulse_train, const SearchOptions& options)
      : periods_(std::move(pulse_train), options.coherent),
        options_(options),
        recipe_{.conjugate = !options_.no_conjugate,
                .decimation = options_.decimation,
                .coherent = true},
        chirps_(options_.accelerations.count),
        accelerations_(before_pulses_.add<double>(chirps_)) {
    const PulseTrain& train = periods_.train();
    const double interval = static_cast<double>(options_.decimation) /
                            required(train.sample_rate, train, "sample rate", "--sample-rate");
    // A mirrored spectrum is that of a negative carrier.
    const double wavelength = (options_.flip_doppler ? -kSpeedOfLight : kSpeedOfLight) /
                              required(train.carrier, train, "carrier", "--carrier");
    const Range longest = longest_period(periods_, options_.decimation);
    const Index span = span_of(train, longest, options_.decimation);
    require_fft_length(options_.nfft.value_or(span), span);
    nfft_ = options_.nfft.value_or(next_smooth(span));
    turns_factor_ = interval * interval / wavelength;
    velocity_per_bin_ = -wavelength / 2 / (static_cast<double>(nfft_) * interval);
    cells_ = independent_cells(grid_of(longest), options_.pfa);
  }

  [[nodiscard]] Layout layout() const override {
    Layout layout = periods_.layout();
    const auto add = [&layout](const char* name, Attributes attributes) {
      layout.datasets.push_back(
          {.name = name, .axes = {"time", "range"}, .attributes = std::move(attributes)});
    };
    add("peak_power",
        {{"long_name", "strongest power over velocity and acceleration"},
         {"formula", fmt::format("max of |FFT(decimate(echo[d + j] * {}) * exp(2 pi i a t^2 / "
                                 "wavelength))|^2 / sum(|tx|^2), over the period's pulses",
                                 recipe_.conjugate ? "conj(tx[j])" : "tx[j]")},
         {"units", "echo units^2"},
         {"conjugated", Index{recipe_.conjugate ? 1 : 0}},
         {"decimate", options_.decimation},
         {"nfft", nfft_},
         {"pfa", options_.pfa},
         {"independent_cells", cells_}});
    add("peak_velocity",
        {{"long_name", "radial velocity of the peak at the period's start, positive receding"},
         {"formula", options_.flip_doppler ? "wavelength * f / 2" : "-wavelength * f / 2"},
         {"units", "m s-1"},
         {"flip_doppler", Index{options_.flip_doppler ? 1 : 0}}});
    add("peak_acceleration",
        {{"long_name", "radial acceleration of the peak"}, {"units", "m s-2"}});
    add("noise", {{"long_name", "mean power over frequency"}, {"units", "echo units^2"}});
    return layout;
  }

  [[nodiscard]] Index depth() const override { return periods_.train().pulse_count; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    return {.input = PulseFeed::input_bytes(periods_, tiling, before_pulses_),
            .output = OutputFields(periods_, tiling.rows).packing.bytes(),
            .resident = Resident(*this, tiling.rows, device).packing.bytes()};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    return periods_.preferred_tiling(*this,
                                     {.running = nfft_ * size_of(ElementType::complex64),
                                      .output = kMaps * size_of(ElementType::float32)},
                                     device, budget);
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    Resident resident(*this, tiling.rows, device);
    resident.fft.plan(device, capped_product(periods_.count(), periods_.gates() * chirps_));
    path_ = resident.fft.path();
    return [this, resident, begun = false,
            feed = PulseFeed(periods_, recipe_, tiling.depth, before_pulses_, device.pool())](
               Range rows, Index index, std::byte* input) mutable {
      std::ranges::copy(options_.accelerations.numbers(), accelerations_.in(input));
      FedStep fed = feed.read(rows, index, input);
      Step step{.input_bytes = fed.input_bytes, .steps_in_chunk = fed.steps_in_chunk};
      const bool fill_table = !std::exchange(begun, true) && resident.group == chirps_;
      step.compute = [this, resident, rows, fill_table, parts = std::move(fed.parts)](
                         const StepMemory& memory, Stream& stream) {
        if (fill_table) make_chirps({0, chirps_}, resident, memory, stream);
        for (const PeriodPart& part : parts) compute(part, rows, resident, memory, stream);
      };
      if (index + 1 == step.steps_in_chunk) step.results = results_of(rows);
      return step;
    };
  }

  [[nodiscard]] Attributes summary() const override {
    return {{"path", to_string(path_)}, {"nfft", nfft_}, {"independent_cells", cells_}};
  }

 private:
  struct OutputFields {
    OutputFields(const Periods& periods, Index rows)
        : pulses(packing.add<Index>(periods.most_periods(rows))) {
      for (Field<float>& map : maps) map = packing.add<float>(rows);
    }
    Packing packing;
    Field<Index> pulses;
    std::array<Field<float>, kMaps> maps;
  };

  /// What stays in device memory. The periods of a chunk use it one after another. So do groups of
  /// chirps, if the table cannot hold all.
  struct Resident {
    Resident(const Search& job, Index rows, const Device& device)
        : gates(job.periods_.most_gates(rows)),
          group(job.chirps_held(rows)),
          fft(job.nfft_, !job.options_.no_fused, gates * std::min(group, 2 * rows - 1),
              gates * group, device, packing),
          series(packing.add<Complex64>(gates * job.nfft_)),
          chirps(packing.add<Complex64>(group * job.nfft_)),
          peaks(packing.add<Peak>(gates * peaks_per_gate(fft.path(), job.nfft_, group))),
          best(packing.add<Peak>(gates)),
          energies(packing.add<float>(gates)) {}
    Packing packing;
    Index gates;
    Index group;
    FftChoice fft;
    Field<Complex64> series;
    Field<Complex64> chirps;
    Field<Peak> peaks;
    Field<Peak> best;
    Field<float> energies;
  };

  /// The table shrinks with the chunk, so that the planner can fit any number of accelerations.
  [[nodiscard]] Index chirps_held(Index rows) const {
    const Index chirp_bytes = nfft_ * size_of(ElementType::complex64);
    const Index most = 256 * kMiB / (chirp_bytes + periods_.gates() * Index{sizeof(Peak)});
    const Index wanted = std::max(2 * rows - 1, 16 * kKiB / chirp_bytes);
    return std::clamp<Index>(std::min(wanted, most), 1, chirps_);
  }

  [[nodiscard]] SearchGrid grid_of(Range pulses) const {
    const PulseTrain& train = periods_.train();
    return {.nfft = nfft_,
            .pulses = pulses.size(),
            .blocks = divide_up(train.code_length, options_.decimation),
            .first_block =
                [&train, pulses, this](Index i) {
                  return (train.time(pulses.begin + i) - train.time(pulses.begin)) /
                         options_.decimation;
                },
            .chirps = chirps_,
            .chirp_step = chirps_ > 1 ? options_.accelerations.step * turns_factor_ : 0};
  }

  [[nodiscard]] std::vector<FinishedBlock> results_of(Range rows) const {
    const OutputFields output(periods_, rows.size());
    std::vector<FinishedBlock> results{
        {{0, periods_.counted_by(rows), {0, 1}}, output.pulses.offset}};
    for (Index map = 0; map < kMaps; ++map) {
      results.push_back({{1 + map, rows, {0, 1}}, output.maps[map].offset});
    }
    return results;
  }

  void make_chirps(Range group, const Resident& resident, const StepMemory& memory,
                   Stream& stream) const {
    launch(stream, ChirpKernel{.accelerations = accelerations_.in(memory.input) + group.begin,
                               .count = group.size(),
                               .nfft = nfft_,
                               .turns_factor = turns_factor_,
                               .chirps = resident.chirps.in(memory.resident)});
  }

  void compute(const PeriodPart& part, Range rows, const Resident& resident,
               const StepMemory& memory, Stream& stream) const {
    Complex64* series = resident.series.in(memory.resident);
    if (part.pulses > 0) {
      launch(stream, DecimateKernel{.batch = part.batch(memory.input),
                                    .first_block = part.first_blocks.in(memory.input),
                                    .nfft = nfft_,
                                    .series = series,
                                    .first = part.first});
    }
    if (!part.last) return;
    PickKernel pick = pick_for(part, rows, resident, memory);
    if (part.valid == 0) return launch(stream, pick);
    if (resident.fft.path() == FftPath::fused)
      pick.energies = resident.energies.in(memory.resident);
    for (Index i = 0; i < divide_up(chirps_, resident.group); ++i) {
      const Range group = piece({0, chirps_}, resident.group, i);
      if (group.size() < chirps_) make_chirps(group, resident, memory, stream);
      launch(stream, PeaksKernel{.series = series,
                                 .gates = part.gates.size(),
                                 .chirps = resident.chirps.in(memory.resident),
                                 .chirp_count = group.size(),
                                 .fft = resident.fft.in(memory.resident),
                                 .peaks = resident.peaks.in(memory.resident),
                                 .energies = resident.energies.in(memory.resident)});
      pick.first_chirp = static_cast<int>(group.begin);
      pick.candidates = static_cast<int>(peaks_per_gate(resident.fft.path(), nfft_, group.size()));
      launch(stream, pick);
    }
  }

  [[nodiscard]] PickKernel pick_for(const PeriodPart& part, Range rows, const Resident& resident,
                                    const StepMemory& memory) const {
    const OutputFields output(periods_, rows.size());
    const auto map = [&](Map which) {
      return output.maps[which].in(memory.output) + part.first_row;
    };
    return {.series = resident.series.in(memory.resident),
            .peaks = resident.peaks.in(memory.resident),
            .gates = part.gates.size(),
            .nfft = nfft_,
            .best = resident.best.in(memory.resident),
            .accelerations = accelerations_.in(memory.input),
            .velocity_per_bin = velocity_per_bin_,
            .scale = part.valid == 0 ? 0 : 1 / part.energy,
            .pulses = part.valid,
            .power = map(kPower),
            .velocity = map(kVelocity),
            .acceleration = map(kAcceleration),
            .noise = map(kNoise),
            .pulses_out = periods_.count_of(part.period, rows, output.pulses.in(memory.output))};
  }

  Periods periods_;
  SearchOptions options_;
  CodeRecipe recipe_;
  Index chirps_;
  Packing before_pulses_;
  Field<double> accelerations_;
  Index nfft_ = 0;
  double turns_factor_ = 0;
  double velocity_per_bin_ = 0;
  double cells_ = 0;
  mutable std::atomic<FftPath> path_{FftPath::fftw};
};

}  // namespace

std::unique_ptr<Computation> make_search(PulseTrain train, SearchOptions options) {
  return std::make_unique<Search>(std::move(train), validated(options));
}

}  // namespace gpuproc
