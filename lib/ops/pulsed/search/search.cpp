#include "ops/pulsed/search/search.hpp"

#include <atomic>

#include "kernels/search/kernel.hpp"
#include "ops/fft_choice.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/detection/pulse_times.hpp"
#include "ops/pulsed/search/single_pulses.hpp"

namespace gpuproc {
namespace {

class Search final : public Computation {
 public:
  Search(const PulseTrain& train, const SearchGrid& grid, const CleaningOptions& cleaning)
      : periods_(train, *grid.options.coherent, cleaning, {}, grid.walk),
        grid_(grid),
        recipe_{.conjugate = !grid.options.no_conjugate, .coherent = true} {}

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
    FindingsOutput::describe(periods_.cleaning(), periods_.gates(), layout);
    return layout;
  }

  [[nodiscard]] Effort effort() const override {
    const auto rows = static_cast<double>(capped_product(periods_.count(), periods_.gates()));
    const auto products = static_cast<double>(periods_.train().code_length);
    return {periods_.core_seconds() + 0.3e-9 * periods_.windows() * products +
                0.5e-9 * rows * grid_.products,
            0.03};
  }

  [[nodiscard]] Index depth() const override { return periods_.train().pulse_count; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    const Run run(*this, tiling, device);
    return {run.input.bytes(), OutputFields(periods_, {0, tiling.rows}).packing.bytes(),
            run.resident.bytes()};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    return periods_.preferred_tiling(
        *this,
        {.running = grid_.running_bytes(), .output = kPeakMaps * size_of(ElementType::float32)},
        device, budget);
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    const auto run = std::make_shared<Run>(*this, tiling, device);
    path_ = run->finder ? run->finder->plan(device) : run->single_pulses.value().plan(device);
    return [this, run, begun = false](Range rows, Index index, std::byte* input) mutable {
      const OutputFields output(periods_, rows);
      Step step = run->steps.read(rows, index, input, output.findings);
      if (index + 1 == step.steps_in_chunk) step.results = output.packing.blocks();
      if (run->single_pulses) {
        step.compute = [this, run, rows, output](const StepMemory& memory, Stream& stream) {
          const PeakOutputs outputs = outputs_of(run->steps.parts().front(), rows, output, memory);
          run->single_pulses->find_peaks(run->steps, outputs, memory, stream);
        };
        return step;
      }
      step.compute = [this, run, rows, output, middles = write_tables(*run, input),
                      first = !std::exchange(begun, true)](const StepMemory& memory,
                                                           Stream& stream) {
        const double* accelerations = run->accelerations.in(memory.input);
        if (first) run->finder->prepare(accelerations, memory, stream);
        for (Index i = 0; i < length_of(middles); ++i) {
          const PeriodPart& part = run->steps.parts()[i];
          const CompletePeriod period{part,
                                      accelerations,
                                      run->starts.in(memory.input)[i],
                                      run->starts.in(memory.staging)[i],
                                      middles[i],
                                      run->gate_rows.in(memory.input),
                                      outputs_of(part, rows, output, memory)};
          compute(*run, period, memory, stream);
        }
      };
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
  /// The memory and the steps of one run.
  struct Run {
    Run(const Search& job, Tiling tiling, const Device& device)
        : sizes(PeriodSteps::sizes_for(job.periods_, tiling)),
          accelerations(input.add<double>(job.grid_.options.accelerations->count)),
          starts(
              input.add<double>(sizes.periods, job.grid_.second_stage ? job.periods_.length() : 0)),
          first_blocks(input.add<Index>(sizes.pulses)),
          gate_rows(input.add<Index>(job.grid_.walk.reach > 0 ? sizes.gates : 0)),
          single_pulses(SinglePulses::make(job.grid_, job.periods_, sizes, device, resident)),
          finder(single_pulses ? nullptr
                               : (job.grid_.second_stage ? make_two_stages : make_long_fft)(
                                     job.grid_, job.periods_, tiling.rows, device, resident)),
          steps(job.periods_, job.recipe_, job.grid_.options.decimation, tiling, device, input,
                resident) {}

    Packing input;
    Packing resident;
    PulseFeed::Sizes sizes;
    Field<double> accelerations;
    Field<double, 2> starts;    ///< Where each pulse starts, in blocks; for two stages only.
    Field<Index> first_blocks;  ///< Where each of the step's pulses lies in its period's series.
    Field<Index> gate_rows;     ///< With a Walk, which of the batch's delays is each gate's own.
    std::optional<SinglePulses> single_pulses;
    std::unique_ptr<PeakFinder> finder;  ///< Null if there is the other.
    PeriodSteps steps;
  };

  struct OutputFields {
    OutputFields(const Periods& periods, Range rows)
        : pulses(packing.result<Index>(periods.counted_by(rows))),
          maps{packing.result<float>(rows), packing.result<float>(rows),
               packing.result<float>(rows), packing.result<float>(rows)},
          findings(periods.cleaning(), periods.gates(), periods.gates(), rows, packing) {}

    OutputPacking packing;
    Field<Index> pulses;
    std::array<Field<float>, kPeakMaps> maps;
    FindingsOutput findings;
  };

  /// Writes the tables of the step that was read last, and returns the middles of its periods. A
  /// short last period repeats its last start, for the pulses that it lacks and that count as
  /// zeros.
  std::vector<double> write_tables(const Run& run, std::byte* input) const {
    const FeedStep& step = run.steps.last_read();
    std::ranges::copy(grid_.options.accelerations->numbers(), run.accelerations.in(input).begin());
    const std::vector<Index>& offsets = step.gates->windows->offsets();
    std::ranges::transform(
        step.gates->own_columns, run.gate_rows.in(input).begin(),
        [&](Index column) { return std::ranges::lower_bound(offsets, column) - offsets.begin(); });
    const PulseTrain& train = periods_.train();
    std::vector<double> middles;
    for (Index period = step.pulses.begin / periods_.length();
         period * periods_.length() < step.pulses.end; ++period) {
      const Range pulses = periods_.pulses(period);
      const auto block_of = [&, begin = train.time(pulses.begin)](Index pulse) {
        return (train.time(pulse) - begin) / grid_.options.decimation;
      };
      // Two stages take the pulses end to end, and one long FFT takes them at their times.
      const Range here = intersect(pulses, step.pulses);
      for (Index pulse = here.begin; pulse < here.end; ++pulse) {
        run.first_blocks.in(input)[pulse - step.pulses.begin] =
            grid_.second_stage ? (pulse - pulses.begin) * grid_.blocks : block_of(pulse);
      }
      const View<double> starts = run.starts.in(input)[length_of(middles)];
      double sum = 0;
      for (Index i = 0; i < starts.size(); ++i) {
        const double start = sampled_at(train, std::min(pulses.begin + i, pulses.end - 1));
        starts[i] = (start - sampled_at(train, pulses.begin)) /
                    static_cast<double>(grid_.options.decimation);
        if (i < pulses.size()) sum += starts[i];
      }
      middles.push_back(sum / static_cast<double>(pulses.size()) +
                        static_cast<double>(grid_.blocks - 1) / 2);
    }
    return middles;
  }

  [[nodiscard]] PeakOutputs outputs_of(const PeriodPart& part, Range rows,
                                       const OutputFields& output, const StepMemory& memory) const {
    const auto map = [&](PeakMap which) {
      return &output.maps[which].in(memory.output)[part.first_row];
    };
    return {map(kPeakPower), map(kPeakVelocity), map(kPeakAcceleration), map(kGateNoise),
            periods_.count_of(part.period, rows, output.pulses.in(memory.output))};
  }

  static void compute(const Run& run, const CompletePeriod& period, const StepMemory& memory,
                      Stream& stream) {
    const PeriodPart& part = period.part;
    const PeakOutputs& to = period.outputs;
    if (part.batch.pulses > 0) {
      run.finder->add_pulses(part, &run.first_blocks.in(memory.input)[part.first_pulse], memory,
                             stream);
    }
    if (!part.last) return;
    if (part.valid > 0) {
      run.finder->find_peaks(period, memory, stream);
    } else {
      launch(stream, PickKernel{.gates = part.gates.size(),
                                .nfft = 1,
                                .pulses = 0,
                                .power = to.power,
                                .velocity = to.velocity,
                                .acceleration = to.acceleration,
                                .noise = to.noise,
                                .pulses_out = to.pulses});
    }
    if (part.gate_scales == nullptr) return;
    launch(stream, ScalePeaksKernel{part.gate_scales, part.gates.size(), to.power, to.velocity,
                                    to.acceleration, to.noise});
  }

  Periods periods_;
  SearchGrid grid_;
  CodeRecipe recipe_;
  mutable std::atomic<FftPath> path_{FftPath::cpu};
};

}  // namespace

std::unique_ptr<Computation> make_search(const PulseTrain& train, const SearchGrid& grid,
                                         const CleaningOptions& cleaning) {
  return std::make_unique<Search>(train, grid, cleaning);
}

}  // namespace gpuproc
