#include "ops/pulsed/spectrum/spectrum.hpp"

#include <cmath>
#include <mutex>

#include "core/error.hpp"
#include "kernels/spectrum/kernel.hpp"
#include "kernels/spectrum/noise.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/periods/period_steps.hpp"
#include "ops/pulsed/spectrum/noise_gates.hpp"
#include "ops/pulsed/spectrum/power_sums.hpp"

namespace gpuproc {
namespace {

/// The frequency of a bin that is counted from the most negative frequency.
double frequency_of_bin(double bin, Index nfft, const PulseTrain& train,
                        const SpectrumOptions& options) {
  const Index middle = nfft / 2;
  return (bin - static_cast<double>(middle)) * train.sample_rate.value_or(1) /
         (static_cast<double>(nfft) * static_cast<double>(options.decimation));
}

const char* frequency_units(const PulseTrain& train) {
  return train.sample_rate ? "Hz" : "cycles per sample";
}

/// Each chunk transforms its own gates, and then the noise gates of the periods that begin in it.
class Spectrum final : public Computation {
 public:
  Spectrum(const PulseTrain& train, const SpectrumOptions& options, const CleaningOptions& cleaning)
      : periods_(train, train.period_length(options.integrate, kHuge), cleaning,
                 {.code_window = window_weights(options.window, train.code_length)}),
        options_(options),
        recipe_{.conjugate = !options.no_conjugate},
        kept_(kept_bins(train, options)) {
    if (options.snr_window) noise_.emplace(periods_, *options.snr_window);
    if (options.window == Window::hann && periods_.train().code_length == 2) {
      throw UsageError("--window hann is all zero over a tx of 2 samples");
    }
  }

  [[nodiscard]] Layout layout() const override {
    Layout layout = periods_.layout();
    layout.axes.push_back(
        {.name = "frequency",
         .size = kept_.count,
         .value =
             [this](Index frequency_index) {
               return frequency_of_bin(
                   static_cast<double>(kept_.first_bin + frequency_index * kept_.width) +
                       static_cast<double>(kept_.width - 1) / 2,
                   kept_.nfft, periods_.train(), options_);
             },
         .attributes = {{"long_name", "Doppler frequency"},
                        {"units", frequency_units(periods_.train())}}});
    layout.datasets.push_back(
        {.name = "power",
         .axes = {"time", "range", "frequency"},
         .attributes = {{"long_name", "mean power; white noise of variance v gives v"},
                        {"formula", fmt::format("mean of |FFT(decimate(echo[d + j] * c[j]))|^2 / "
                                                "sum(|c|^2), with c = {} * window",
                                                recipe_.conjugate ? "conj(tx)" : "tx")},
                        {"units", "echo units^2"},
                        {"conjugated", Index{recipe_.conjugate ? 1 : 0}},
                        {"window", window_names()[static_cast<int>(options_.window)].first},
                        {"decimate", options_.decimation},
                        {"nfft", kept_.nfft},
                        {"bin", kept_.width},
                        {"with_snr", Index{options_.snr ? 1 : 0}}}});
    if (noise_) {
      layout.datasets.push_back({.name = "noise",
                                 .axes = {"time", "frequency"},
                                 .attributes = {{"long_name", "power of a gate with noise alone"},
                                                {"units", "echo units^2"}},
                                 .rows_per_entry = periods_.gates()});
    }
    FindingsOutput::describe(periods_.cleaning(), periods_.gates(), layout);
    if (options_.snr) layout.later_pass_bytes = capped_product(layout.rows, row_bytes().output);
    return layout;
  }

  [[nodiscard]] Effort effort() const override {
    const auto products = static_cast<double>(periods_.train().code_length);
    const auto points = static_cast<double>(kept_.nfft);
    return {periods_.core_seconds(false) +
            periods_.windows() * (0.3e-9 * products + 2.5e-9 * points)};
  }

  [[nodiscard]] Index depth() const override { return periods_.train().pulse_count; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    const Run run(*this, tiling, device);
    return {std::max(run.input.bytes(), run.noise_input.bytes()),
            OutputFields(*this, {0, tiling.rows}).packing.bytes(), run.resident.bytes()};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    return periods_.preferred_tiling(*this, row_bytes(), device, budget);
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    const auto run = std::make_shared<Run>(*this, tiling, device);
    run->power.prepare(device);
    const std::scoped_lock lock(summary_mutex_);
    path_ = run->power.path();
    method_ = run->power.method();
    return [this, run](Range rows, Index index, std::byte* input) {
      const OutputFields output(*this, rows);
      if (index == 0) run->own_steps = kHuge;
      Step step = index < run->own_steps ? read_gates(run, rows, index, input, output)
                                         : read_noise(run, rows, index, input, output);
      if (index + 1 == step.steps_in_chunk) step.results = output.packing.blocks();
      return step;
    };
  }

  [[nodiscard]] Attributes summary() const override {
    const std::scoped_lock lock(summary_mutex_);
    return {{"path", to_string(path_)}, {"method", method_}, {"nfft", kept_.nfft}};
  }

 private:
  struct OutputFields {
    OutputFields(const Spectrum& job, Range rows)
        : pulses(packing.result<Index>(job.periods_.counted_by(rows))),
          power(packing.result<float>(rows, job.kept_.count)),
          noise(job.noise_ ? packing.result<float>(job.periods_.counted_by(rows), job.kept_.count)
                           : Field<float, 2>()),
          findings(job.periods_.cleaning(), job.periods_.gates(), job.periods_.gates(), rows,
                   packing) {}
    OutputPacking packing;
    Field<Index> pulses;
    Field<float, 2> power;
    Field<float, 2> noise;
    FindingsOutput findings;
  };

  /// The memory and the steps of one run. Short periods use the sums several at a time.
  struct Run {
    Run(const Spectrum& job, Tiling tiling, const Device& device)
        : together(job.periods_together(tiling)),
          power({.nfft = job.kept_.nfft,
                 .code_length = job.periods_.train().code_length,
                 .decimation = job.options_.decimation,
                 .gates = job.most_gates(tiling),
                 .pulses = std::min(tiling.depth, together * job.periods_.length()),
                 .periods = together,
                 .weighted = job.periods_.has_gate_weights(),
                 .allow_fused = !job.options_.no_fused,
                 .points = capped_product(job.transforms(), job.kept_.nfft),
                 .compile_from = job.options_.compile_from},
                device, resident),
          sums(resident.add<double>(together * job.most_gates(tiling), job.kept_.nfft)),
          steps(job.periods_, job.recipe_, job.options_.decimation, tiling, device, input,
                resident) {
      if (!job.noise_) return;
      noise_tiling = job.noise_->tiling_beside(job.periods_, tiling);
      noise_steps.emplace(job.noise_->periods(), job.recipe_, job.options_.decimation, noise_tiling,
                          device, noise_input, resident);
      noise_scratch = resident.add<double>(2, job.kept_.nfft + 1);
    }
    Packing input;
    Packing noise_input;
    Packing resident;
    Index together;
    PowerSums power;
    Field<double, 2> sums;
    PeriodSteps steps;
    Tiling noise_tiling;
    std::optional<PeriodSteps> noise_steps;
    Field<double, 2> noise_scratch;
    Index own_steps = kHuge;  ///< The steps of the current chunk, once that is known.
  };

  [[nodiscard]] Index most_gates(Tiling tiling) const {
    return std::max(periods_.most_gates(tiling.rows), noise_ ? noise_->periods().gates() : 0);
  }

  [[nodiscard]] Index periods_together(Tiling tiling) const {
    constexpr Index kBytesOfSums = 8 * kMiB;
    return std::clamp<Index>(kBytesOfSums / capped_product(most_gates(tiling), row_bytes().running),
                             1, PeriodSteps::sizes_for(periods_, tiling).periods);
  }

  Step read_gates(const std::shared_ptr<Run>& run, Range rows, Index index, std::byte* input,
                  const OutputFields& output) const {
    Step step = run->steps.read(rows, index, input, output.findings);
    step.compute = [this, run, rows, output](const StepMemory& memory, Stream& stream) {
      const Range all{0, length_of(run->steps.parts())};
      for (Index i = 0; i < divide_up(all.size(), run->together); ++i)
        compute(piece(all, run->together, i), rows, *run, output, memory, stream);
    };
    if (index + 1 == step.steps_in_chunk) run->own_steps = index + 1;
    const Index noise_pulses = noise_ ? periods_.counted_by(rows).size() * periods_.length() : 0;
    step.steps_in_chunk += divide_up(noise_pulses, run->noise_tiling.depth);
    return step;
  }

  Step read_noise(const std::shared_ptr<Run>& run, Range rows, Index index, std::byte* input,
                  const OutputFields& output) const {
    const Range periods = periods_.counted_by(rows);
    const Index gates = noise_->periods().gates();
    const Range noise_rows{periods.begin * gates, periods.end * gates};
    OutputPacking unused;
    Step step = run->noise_steps->read(noise_rows, index - run->own_steps, input,
                                       FindingsOutput({}, gates, gates, noise_rows, unused));
    step.steps_in_chunk += run->own_steps;
    step.compute = [this, run, periods, output](const StepMemory& memory, Stream& stream) {
      for (const PeriodPart& part : run->noise_steps->parts()) {
        compute_noise(part, *run, output.noise.in(memory.output)[part.period - periods.begin],
                      memory.resident, stream);
      }
    };
    return step;
  }

  [[nodiscard]] Index transforms() const { return capped_product(depth(), periods_.gates()); }

  [[nodiscard]] Periods::RowBytes row_bytes() const {
    return {.running = kept_.nfft * size_of(ElementType::float64),
            .output = kept_.count * size_of(ElementType::float32),
            .pulses_for_full_speed = options_.decimation == 1 ? 128 : 1};
  }

  /// Takes `some` of the step's parts. If there are several, they are whole periods.
  void compute(Range some, Range rows, const Run& run, const OutputFields& output,
               const StepMemory& memory, Stream& stream) const {
    const auto parts = std::span(run.steps.parts()).subspan(some.begin, some.size());
    const Index length = periods_.length();
    const Index gates = parts.front().gates.size();
    const PulseBatch& step = run.steps.batch();
    const PulseBatch batch =
        parts.size() == 1
            ? parts.front().batch
            : step.part({some.begin * length, std::min(some.end * length, step.pulses)},
                        {0, gates});
    const View<double, 2> sums = run.sums.in(memory.resident);
    if (batch.pulses > 0)
      run.power.add(batch, length, sums, parts.front().first, memory.resident, stream);
    if (!parts.back().last) return;
    for (auto first = parts.begin(), end = first; first != parts.end(); first = end) {
      while (end != parts.end() && end->valid == first->valid) ++end;
      const Range counted = periods_.counted_by(rows);
      const Range own = intersect(counted, {first->period, first->period + (end - first)});
      launch(stream,
             MeanPowerKernel{
                 .sums = sums[(first - parts.begin()) * gates],
                 .gates = (end - first) * gates,
                 .kept = kept_,
                 .pulses = first->valid,
                 .power = output.power.in(memory.output)[first->first_row],
                 .pulses_out = output.pulses.in(memory.output).part(shifted(own, -counted.begin)),
                 .gate_pulses = first->gate_pulses});
    }
  }

  void compute_noise(const PeriodPart& part, const Run& run, float* noise, std::byte* resident,
                     Stream& stream) const {
    const View<double, 2> sums = run.sums.in(resident).part({0, part.gates.size()});
    if (part.batch.pulses > 0)
      run.power.add(part.batch, periods_.length(), sums, part.first, resident, stream);
    if (!part.last) return;
    const auto blocks =
        static_cast<double>(divide_up(periods_.train().code_length, options_.decimation));
    const double taper = options_.window == Window::rect ? 1 : 2;
    launch(stream, NoiseSpectrumKernel{
                       .sums = sums,
                       .kept = kept_,
                       .pulses = part.valid,
                       .gate_pulses = part.gate_pulses,
                       .code_lengths = noise_->code_lengths(),
                       .independent_share = blocks / static_cast<double>(kept_.nfft) / taper,
                       .levels = run.noise_scratch.in(resident)[0],
                       .before = run.noise_scratch.in(resident)[1],
                       .noise = noise});
  }

  Periods periods_;
  std::optional<NoiseGates> noise_;
  SpectrumOptions options_;
  CodeRecipe recipe_;
  KeptBins kept_{};
  mutable std::mutex summary_mutex_;
  mutable FftPath path_ = FftPath::cpu;
  mutable std::string method_ = "library";
};

}  // namespace

KeptBins kept_bins(const PulseTrain& train, const SpectrumOptions& options) {
  const Index blocks = divide_up(train.code_length, options.decimation);
  const Index nfft = options.nfft.value_or(blocks);
  require_fft_length(nfft, blocks);
  const auto frequency = [&](Index bin) {
    return frequency_of_bin(static_cast<double>(bin), nfft, train, options);
  };
  const auto bins_below = [&](double edge) {
    return largest_fitting(nfft, [&](Index count) { return frequency(count - 1) < edge; });
  };
  const Index first = bins_below(options.band.low);
  const Index bins = bins_below(options.band.high) - first;
  if (bins < 1) {
    throw UsageError("--band {}:{} holds none of the {} frequencies from {} to {} {}",
                     options.band.low, options.band.high, nfft, frequency(0), frequency(nfft - 1),
                     frequency_units(train));
  }
  if (bins < options.bin) {
    throw UsageError("--bin {} is more than the {} frequencies to average", options.bin, bins);
  }
  return {nfft, first, options.bin, bins / options.bin};
}

std::unique_ptr<Computation> make_spectrum(PulseTrain train, SpectrumOptions options,
                                           const CleaningOptions& cleaning) {
  // Both kinds of gates go through the same kernels, which either take weights or do not.
  if (options.snr_window && NoiseGates::are_cut(train, *options.snr_window)) {
    train.gates_are_cut = true;
  }
  return std::make_unique<Spectrum>(train, validated(options), cleaning);
}

}  // namespace gpuproc
