#include "kernels/spectrum/cross.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/periods/period_steps.hpp"
#include "ops/pulsed/spectrum/spectrum.hpp"

namespace gpuproc {
namespace {

/// Each channel is transformed once, and all pairs' products are summed from those bins.
class CrossSpectra final : public Computation {
 public:
  CrossSpectra(const PulseTrain& train, const SpectrumOptions& options,
               const CleaningOptions& cleaning)
      : periods_(train, train.period_length(options.integrate, kHuge), cleaning,
                 {.code_window = window_weights(options.window, train.code_length)}),
        options_(options),
        kept_(kept_bins(train, options)),
        channels_(train.channel_count()),
        pairs_(channels_ * (channels_ - 1) / 2) {}

  [[nodiscard]] Layout layout() const override {
    Layout layout = periods_.layout();
    layout.axes.push_back({"frequency", kept_.count});
    layout.datasets = {
        {.name = "cross",
         .type = ElementType::complex64,
         .axes = {"time", "range", "frequency"},
         .attributes = {{"long_name", "mean of conj(X_first) X_second, scaled as the power"},
                        {"units", "echo units^2"}},
         .layers = pairs_}};
    return layout;
  }

  [[nodiscard]] Effort effort() const override {
    const double of_bin =
        2.5e-9 * static_cast<double>(channels_) + 1e-9 * static_cast<double>(pairs_);
    return {periods_.core_seconds() + periods_.windows() * of_bin * static_cast<double>(kept_.nfft),
            0.02};
  }

  [[nodiscard]] Index depth() const override { return periods_.train().pulse_count; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    const Run run(*this, tiling, device);
    return {run.input.bytes(), capped_product(tiling.rows, row_bytes()), run.resident.bytes()};
  }

  /// The output outweighs the input, and small chunks let it leave while the next are computed.
  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Periods::RowBytes row{pairs_ * kept_.nfft * Index{sizeof(Complex128)}, row_bytes()};
    const Tiling usual = periods_.preferred_tiling(*this, row, device, budget);
    return {std::clamp<Index>(32 * kMiB / row.output, 1, usual.rows), usual.depth};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    const auto run = std::make_shared<Run>(*this, tiling, device);
    run->fft.plan(device);
    return [this, run](Range rows, Index index, std::byte* input) {
      OutputPacking output;
      Step step = run->steps.read(
          rows, index, input, FindingsOutput({}, periods_.gates(), periods_.gates(), rows, output));
      write_offsets(run->steps.last_read(), run->offsets.in(input));
      const Field<Complex64, 3> cross = output.add<Complex64>(pairs_, rows.size(), kept_.count);
      step.compute = [this, run, cross](const StepMemory& memory, Stream& stream) {
        for (const PeriodPart& part : run->steps.parts())
          compute(part, *run, cross.in(memory.output), memory, stream);
      };
      for (Index pair = 0; index + 1 == step.steps_in_chunk && pair < pairs_; ++pair) {
        step.results.push_back(
            {{0, shifted(rows, pair * periods_.count() * periods_.gates()), {0, kept_.count}},
             cross.part({pair, pair + 1}).offset});
      }
      return step;
    };
  }

 private:
  struct Run {
    Run(const CrossSpectra& job, Tiling tiling, const Device& device)
        : gates(job.periods_.most_gates(tiling.rows)),
          offsets(input.add<Index>(gates, job.channels_)),
          fft(job.kept_.nfft, false,
              capped_product(offsets.size(), std::min(tiling.depth, job.periods_.length())), gates,
              device, resident, job.channels_),
          bins(resident.add<Complex64>(device.backend() == Backend::cpu ? fft.workers() : 0,
                                       job.channels_, job.kept_.nfft)),
          sums(resident.add<Complex128>(gates, job.pairs_, job.kept_.nfft)),
          steps(job.periods_, {.conjugate = !job.options_.no_conjugate}, job.options_.decimation,
                tiling, device, input, resident) {}

    Packing input;
    Packing resident;
    Index gates;
    Field<Index, 2> offsets;
    FftChoice fft;
    Field<Complex64, 3> bins;
    Field<Complex128, 3> sums;
    PeriodSteps steps;
  };

  [[nodiscard]] Index row_bytes() const { return pairs_ * kept_.count * Index{sizeof(Complex64)}; }

  void write_offsets(const FeedStep& step, View<Index, 2> offsets) const {
    const GateWindows& windows = *step.gates->windows;
    for (Index gate = 0; gate < length_of(windows.offsets()); ++gate) {
      for (Index channel = 0; channel < channels_; ++channel)
        offsets[gate][channel] =
            channel * step.pulses.size() * windows.samples() + windows.offsets()[gate];
    }
  }

  void compute(const PeriodPart& part, const Run& run, View<Complex64, 3> cross,
               const StepMemory& memory, Stream& stream) const {
    const View<Complex128, 3> sums = run.sums.in(memory.resident).part({0, part.gates.size()});
    PulseBatch batch = part.batch;
    batch.gate_offsets = run.offsets.in(memory.input);
    batch.gates *= channels_;
    batch.gate_step = 0;
    if (part.first) stream.fill(sums, std::byte{0}, sums.bytes());
    if (batch.pulses > 0) {
      launch(stream, SumCrossKernel{batch, channels_, run.fft.in(memory.resident),
                                    run.bins.in(memory.resident), sums});
    }
    if (part.last)
      launch(stream,
             MeanCrossKernel{sums, kept_, part.valid, part.gate_pulses, cross, part.first_row});
  }

  Periods periods_;
  SpectrumOptions options_;
  KeptBins kept_;
  Index channels_;
  Index pairs_;
};

}  // namespace

std::unique_ptr<Computation> make_cross_spectra(const PulseTrain& train,
                                                const SpectrumOptions& options,
                                                CleaningOptions cleaning) {
  // The channels' own maps measure the noise.
  cleaning.noise_window = cleaning.cal_window = std::nullopt;
  return std::make_unique<CrossSpectra>(train, options, cleaning);
}

}  // namespace gpuproc
