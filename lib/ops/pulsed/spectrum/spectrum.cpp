#include "ops/pulsed/spectrum/spectrum.hpp"

#include <cmath>
#include <mutex>

#include "core/error.hpp"
#include "kernels/spectrum/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/periods/period_steps.hpp"
#include "ops/pulsed/spectrum/power_sums.hpp"

namespace gpuproc {
namespace {

class Spectrum final : public Computation {
 public:
  Spectrum(const PulseTrain& train, const SpectrumOptions& options, const CleaningOptions& cleaning)
      : periods_(train, train.period_length(options.integrate, kHuge), cleaning,
                 {.code_window = window_weights(options.window, train.code_length)}),
        options_(options),
        recipe_{.conjugate = !options.no_conjugate} {
    const Index blocks = divide_up(periods_.train().code_length, options.decimation);
    kept_.nfft = options.nfft.value_or(blocks);
    require_fft_length(kept_.nfft, blocks);
    choose_bins();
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
               return frequency(
                   static_cast<double>(kept_.first_bin + frequency_index * kept_.width) +
                   static_cast<double>(kept_.width - 1) / 2);
             },
         .attributes = {{"long_name", "Doppler frequency"}, {"units", frequency_units()}}});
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
    FindingsOutput::describe(periods_.cleaning(), periods_.gates(), layout);
    if (options_.snr) layout.later_pass_bytes = capped_product(layout.rows, row_bytes().output);
    return layout;
  }

  [[nodiscard]] Index depth() const override { return periods_.train().pulse_count; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    const Run run(*this, tiling, device);
    return {run.input.bytes(), OutputFields(*this, {0, tiling.rows}).packing.bytes(),
            run.resident.bytes()};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    return periods_.preferred_tiling(*this, row_bytes(), device, budget);
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    const auto run = std::make_shared<Run>(*this, tiling, device);
    run->power.prepare(device, transforms());
    const std::scoped_lock lock(summary_mutex_);
    path_ = run->power.path();
    method_ = run->power.method();
    return [this, run](Range rows, Index index, std::byte* input) {
      const OutputFields output(*this, rows);
      Step step = run->steps.read(rows, index, input, output.findings);
      step.compute = [this, run, rows, output](const StepMemory& memory, Stream& stream) {
        for (const PeriodPart& part : run->steps.parts()) {
          compute(part, rows, *run, output, memory, stream);
        }
      };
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
          findings(job.periods_.cleaning(), job.periods_.gates(), job.periods_.gates(), rows,
                   packing) {}
    OutputPacking packing;
    Field<Index> pulses;
    Field<float, 2> power;
    FindingsOutput findings;
  };

  /// The memory and the steps of one run. The periods of a chunk use the sums one after another.
  struct Run {
    Run(const Spectrum& job, Tiling tiling, const Device& device)
        : power({.nfft = job.kept_.nfft,
                 .code_length = job.periods_.train().code_length,
                 .decimation = job.options_.decimation,
                 .gates = job.periods_.most_gates(tiling.rows),
                 .pulses = std::min(tiling.depth, job.periods_.length()),
                 .weighted = job.periods_.has_gate_weights(),
                 .allow_fused = !job.options_.no_fused,
                 .points = capped_product(job.transforms(), job.kept_.nfft),
                 .compile_from = job.options_.compile_from},
                device, resident),
          sums(resident.add<double>(job.periods_.most_gates(tiling.rows), job.kept_.nfft)),
          steps(job.periods_, job.recipe_, job.options_.decimation, tiling, device, input,
                resident) {}
    Packing input;
    Packing resident;
    PowerSums power;
    Field<double, 2> sums;
    PeriodSteps steps;
  };

  [[nodiscard]] Index transforms() const { return capped_product(depth(), periods_.gates()); }

  [[nodiscard]] Periods::RowBytes row_bytes() const {
    return {.running = kept_.nfft * size_of(ElementType::float64),
            .output = kept_.count * size_of(ElementType::float32),
            .pulses_for_full_speed = options_.decimation == 1 ? 128 : 1};
  }

  /// Of a bin counted from the most negative frequency.
  [[nodiscard]] double frequency(double bin) const {
    const Index middle = kept_.nfft / 2;
    return (bin - static_cast<double>(middle)) * periods_.train().sample_rate.value_or(1) /
           (static_cast<double>(kept_.nfft) * static_cast<double>(options_.decimation));
  }

  [[nodiscard]] const char* frequency_units() const {
    return periods_.train().sample_rate ? "Hz" : "cycles per sample";
  }

  void choose_bins() {
    const auto bins_below = [this](double edge) {
      return largest_fitting(kept_.nfft, [&](Index count) {
        return frequency(static_cast<double>(count - 1)) < edge;
      });
    };
    kept_.first_bin = bins_below(options_.band.low);
    const Index bins = bins_below(options_.band.high) - kept_.first_bin;
    if (bins < 1) {
      throw UsageError("--band {}:{} holds none of the {} frequencies from {} to {} {}",
                       options_.band.low, options_.band.high, kept_.nfft, frequency(0),
                       frequency(static_cast<double>(kept_.nfft - 1)), frequency_units());
    }
    if (bins < options_.bin) {
      throw UsageError("--bin {} is more than the {} frequencies to average", options_.bin, bins);
    }
    kept_.width = options_.bin;
    kept_.count = bins / options_.bin;
  }

  void compute(const PeriodPart& part, Range rows, const Run& run, const OutputFields& output,
               const StepMemory& memory, Stream& stream) const {
    double* sums = run.sums.in(memory.resident);
    if (part.batch.pulses > 0) run.power.add(part.batch, sums, part.first, memory.resident, stream);
    if (!part.last) return;
    launch(stream, MeanPowerKernel{.sums = sums,
                                   .gates = part.gates.size(),
                                   .kept = kept_,
                                   .pulses = part.valid,
                                   .power = output.power.in(memory.output)[part.first_row],
                                   .pulses_out = periods_.count_of(part.period, rows,
                                                                   output.pulses.in(memory.output)),
                                   .gate_pulses = part.gate_pulses});
  }

  Periods periods_;
  SpectrumOptions options_;
  CodeRecipe recipe_;
  KeptBins kept_{};
  mutable std::mutex summary_mutex_;
  mutable FftPath path_ = FftPath::fftw;
  mutable std::string method_ = "library";
};

}  // namespace

std::unique_ptr<Computation> make_spectrum(const PulseTrain& train, SpectrumOptions options,
                                           const CleaningOptions& cleaning) {
  return std::make_unique<Spectrum>(train, validated(options), cleaning);
}

}  // namespace gpuproc
