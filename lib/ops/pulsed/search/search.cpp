#include "ops/pulsed/search/search.hpp"

#include <atomic>

#include "kernels/search/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/feed/fft_choice.hpp"
#include "ops/pulsed/search/peak_finder.hpp"

namespace gpuproc {
namespace {

class Search final : public Computation {
 public:
  Search(PulseTrain train, const SearchGrid& grid)
      : periods_(std::move(train), grid.options.coherent, grid.walk),
        grid_(grid),
        recipe_{.conjugate = !grid.options.no_conjugate,
                .decimation = grid.options.decimation,
                .coherent = true,
                .without_pauses = grid.second_stage.has_value()} {}

  [[nodiscard]] Layout layout() const override {
    Layout layout = periods_.layout();
    const auto add = [&layout](PeakMap map, Attributes attributes) {
      layout.datasets.push_back({.name = kPeakMapNames[map],
                                 .axes = {"time", "range"},
                                 .attributes = std::move(attributes)});
    };
    add(kPeakPower,
        {{"long_name", "strongest power over velocity and acceleration"},
         {"formula", fmt::format("max of |FFT(decimate(echo[d + j] * {}) * exp(2 pi i a t^2 / "
                                 "wavelength))|^2 / sum(|tx|^2), over the period's pulses",
                                 recipe_.conjugate ? "conj(tx[j])" : "tx[j]")},
         {"units", "echo units^2"},
         {"conjugated", Index{recipe_.conjugate ? 1 : 0}},
         {"decimate", grid_.options.decimation},
         {"nfft", grid_.nfft},
         {"pfa", grid_.options.pfa},
         {"independent_cells", grid_.cells}});
    add(kPeakVelocity,
        {{"long_name", "radial velocity of the peak at the period's start, positive receding"},
         {"formula", grid_.options.flip_doppler ? "wavelength * f / 2" : "-wavelength * f / 2"},
         {"units", "m s-1"},
         {"flip_doppler", Index{grid_.options.flip_doppler ? 1 : 0}}});
    add(kPeakAcceleration, {{"long_name", "radial acceleration of the peak"}, {"units", "m s-2"}});
    add(kGateNoise, {{"long_name", "mean power over frequency"}, {"units", "echo units^2"}});
    FindingsOutput::describe(periods_.train(), periods_.gates(), layout);
    return layout;
  }

  [[nodiscard]] Index depth() const override { return periods_.train().pulse_count; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    Packing resident;
    resident.add<std::byte>(make_finder(tiling.rows, device)->resident_bytes());
    PulseFeed::reserve_for_cleaning(periods_, tiling, resident);
    return {.input = PulseFeed::input_bytes(periods_, tiling, InputFields(*this, tiling).packing),
            .output = OutputFields(periods_, {0, tiling.rows}).packing.bytes(),
            .resident = resident.bytes()};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Index values =
        grid_.second_stage ? periods_.length() * (grid_.blocks + grid_.bins.count) : grid_.nfft;
    return periods_.preferred_tiling(*this,
                                     {.running = values * size_of(ElementType::complex64),
                                      .output = kPeakMaps * size_of(ElementType::float32)},
                                     device, budget);
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    const std::shared_ptr<PeakFinder> finder = make_finder(tiling.rows, device);
    path_ = finder->plan(device, capped_product(periods_.count(), periods_.gates()));
    const InputFields fields(*this, tiling);
    return [this, finder, fields, begun = false,
            feed = PulseFeed(periods_, recipe_, tiling.depth, fields.packing, device.pool())](
               Range rows, Index index, std::byte* input) mutable {
      std::ranges::copy(grid_.options.accelerations.numbers(), fields.accelerations.in(input).data);
      FedStep fed = feed.read(rows, index, input);
      const std::vector<double> middles = write_starts(fed.parts, fields.starts.in(input));
      Step step{.input_bytes = fed.input_bytes, .steps_in_chunk = fed.steps_in_chunk};
      step.compute = [this, finder, fields, rows, middles, first = !std::exchange(begun, true),
                      parts = std::move(fed.parts)](const StepMemory& memory, Stream& stream) {
        const double* accelerations = fields.accelerations.in(memory.input);
        if (first) finder->prepare(accelerations, memory, stream);
        for (Index i = 0; i < length_of(parts); ++i) {
          const double* starts = fields.starts.in(memory.input) + i * starts_per_period();
          compute(*finder,
                  {parts[i], accelerations, starts, middles[i], outputs_of(parts[i], rows, memory)},
                  memory, stream);
          if (parts[i].last) finish_cleaning(parts[i], rows, memory, stream);
        }
      };
      if (index + 1 == step.steps_in_chunk) step.results = results_of(rows);
      return step;
    };
  }

  [[nodiscard]] Attributes summary() const override {
    return {{"path", to_string(path_)},
            {"stages", Index{grid_.second_stage ? 2 : 1}},
            {"nfft", grid_.nfft},
            {"decimate", grid_.options.decimation},
            {"velocity_span", grid_.velocity_span()},
            {"independent_cells", grid_.cells}};
  }

 private:
  /// What comes before the pulses in each step's input.
  struct InputFields {
    InputFields(const Search& job, Tiling tiling)
        : accelerations(packing.add<double>(job.grid_.options.accelerations.count)),
          starts(packing.add<double>(
              capped_product(std::min(job.periods_.most_periods(tiling.rows),
                                      divide_up(tiling.depth, job.periods_.length()) + 1),
                             job.starts_per_period()))) {}

    Packing packing;
    Field<double> accelerations;
    Field<double> starts;
  };

  struct OutputFields {
    OutputFields(const Periods& periods, Range rows)
        : pulses(packing.add<Index>(periods.most_periods(rows.size()))),
          findings(periods.train(), periods.gates(), rows, packing) {
      for (Field<float>& map : maps) map = packing.add<float>(rows.size());
    }

    Packing packing;
    Field<Index> pulses;
    FindingsOutput findings;
    std::array<Field<float>, kPeakMaps> maps;
  };

  [[nodiscard]] std::unique_ptr<PeakFinder> make_finder(Index rows, const Device& device) const {
    return (grid_.second_stage ? make_two_stages : make_long_fft)(grid_, periods_, rows, device);
  }

  [[nodiscard]] Index starts_per_period() const {
    return grid_.second_stage ? periods_.length() : 0;
  }

  /// Writes when each period's pulses start, in blocks, and returns the periods' middles. A short
  /// last period repeats its last start, for the pulses that it lacks and that count as zeros.
  std::vector<double> write_starts(const std::vector<PeriodPart>& parts, double* starts) const {
    const PulseTrain& train = periods_.train();
    std::vector<double> middles;
    for (const PeriodPart& part : parts) {
      const Range pulses = periods_.pulses(part.period);
      double sum = 0;
      for (Index i = 0; i < starts_per_period(); ++i, ++starts) {
        const Index time =
            train.time(std::min(pulses.begin + i, pulses.end - 1)) - train.time(pulses.begin);
        const Index block = time / grid_.options.decimation;
        *starts = static_cast<double>(block);
        if (i < pulses.size()) sum += *starts;
      }
      middles.push_back(sum / static_cast<double>(pulses.size()) +
                        static_cast<double>(grid_.blocks - 1) / 2);
    }
    return middles;
  }

  [[nodiscard]] PeakOutputs outputs_of(const PeriodPart& part, Range rows,
                                       const StepMemory& memory) const {
    const OutputFields output(periods_, rows);
    const auto map = [&](PeakMap which) {
      return output.maps[which].in(memory.output) + part.first_row;
    };
    return {map(kPeakPower), map(kPeakVelocity), map(kPeakAcceleration), map(kGateNoise),
            periods_.count_of(part.period, rows, output.pulses.in(memory.output))};
  }

  static void compute(const PeakFinder& finder, const CompletePeriod& period,
                      const StepMemory& memory, Stream& stream) {
    const PeriodPart& part = period.part;
    if (part.pulses > 0) finder.add_pulses(part, memory, stream);
    if (!part.last) return;
    if (part.valid > 0) return finder.find_peaks(period, memory, stream);
    const PeakOutputs& to = period.outputs;
    launch(stream, PickKernel{.gates = part.gates.size(),
                              .nfft = 1,
                              .pulses = 0,
                              .power = to.power,
                              .velocity = to.velocity,
                              .acceleration = to.acceleration,
                              .noise = to.noise,
                              .pulses_out = to.pulses});
  }

  void finish_cleaning(const PeriodPart& part, Range rows, const StepMemory& memory,
                       Stream& stream) const {
    OutputFields(periods_, rows)
        .findings.store(part.findings, part.period, part.gates, memory, stream);
    if (part.weight_stride == 0) return;
    const PeakOutputs to = outputs_of(part, rows, memory);
    launch(stream, ScalePeaksKernel{part.gate_scales.in(memory.input), part.gates.size(), to.power,
                                    to.velocity, to.acceleration, to.noise});
  }

  [[nodiscard]] std::vector<FinishedBlock> results_of(Range rows) const {
    const OutputFields output(periods_, rows);
    std::vector<FinishedBlock> results{
        {{0, periods_.counted_by(rows), {0, 1}}, output.pulses.offset}};
    for (Index map = 0; map < kPeakMaps; ++map)
      results.push_back({{1 + map, rows, {0, 1}}, output.maps[map].offset});
    output.findings.append_to(results);
    return results;
  }

  Periods periods_;
  SearchGrid grid_;
  CodeRecipe recipe_;
  mutable std::atomic<FftPath> path_{FftPath::fftw};
};

}  // namespace

std::unique_ptr<Computation> make_search(PulseTrain train, const SearchGrid& grid) {
  return std::make_unique<Search>(std::move(train), grid);
}

}  // namespace gpuproc
