#include "ops/pulsed/spectrum/spectrum.hpp"

#include <cmath>

#include "ops/pulsed/periods/period_task.hpp"

namespace gpuproc {
namespace {

Band parse_band(const std::string& text) {
  const std::vector<std::string> ends = split(text, ':');
  if (ends.size() != 2) throw UsageError("'{}' is not LO:HI", text);
  Band band;
  if (!ends[0].empty()) band.low = values::real(ends[0]);
  if (!ends[1].empty()) band.high = values::real(ends[1]);
  if (band.high <= band.low) throw UsageError("{} is empty: HI must be more than LO", text);
  return band;
}

class SpectrumTask final : public PeriodTask<SpectrumOptions, PulseSum::of_powers> {
 public:
  std::unique_ptr<Computation> open(Inputs& inputs) override {
    PulseTrain train = pulses_.open(inputs.only());
    options_.integrate = train.period_length(options_.integrate, kHuge);
    options_.nfft = options_.nfft.value_or(divide_up(train.code_length, options_.decimation));
    return make_spectrum(keep_cleaned(train, *options_.integrate, inputs.only()), options_,
                         cleaning_);
  }

  std::vector<Pass> own_passes() override {
    if (!options_.snr) return {};
    return {{.name = "snr", .run = [this](PassContext& job) {
               add_snr(job, options_.bin, cleaning_.noise_window.has_value());
               return Attributes();
             }}};
  }

  void recall_options(WrittenOutput& output) override {
    const Attributes power = output.attributes("power");
    options_.snr = recorded_number(power, "with_snr") != 0;
    options_.bin = static_cast<Index>(recorded_number(power, "bin"));
  }
};

plot::Hints pictures() {
  plot::Hints hints{.axes = {{"frequency", "Doppler frequency"}, {"range", "Delay", "sample"}}};
  const auto add = [&hints](const char* dataset, const char* label, double darkest) {
    hints.pictures.push_back({.needs = {dataset}, .content = plot::SingleDataset{dataset}});
    hints.quantities.push_back({.dataset = dataset,
                                .rank = 3,
                                .title = "Range–Doppler map",
                                .label = label,
                                .decibels = true,
                                .darkest = darkest,
                                .form = plot::Quantity::Form::map,
                                .ring_strongest = true,
                                .row_axis = "range",
                                .column_axis = "frequency",
                                .layer = "period"});
  };
  add("snr", "SNR", 0.5);  // Noise leaves an SNR near zero, which in dB has a long tail.
  add("power", "Power", 0.02);
  return hints;
}

}  // namespace

Json spelling_of(Band band) {
  const auto end = [](double hertz) { return std::isinf(hertz) ? "" : fmt::format("{}", hertz); };
  return end(band.low) + ":" + end(band.high);
}

void SpectrumOptions::declare(OptionTable& table) {
  table.value("integrate", "K", integrate, values::count,
              "Pulses in each map; default all, or a period axis's");
  table.value("decimate", "D", decimation, values::count,
              "Sum D neighbouring products before the FFT");
  table.value("nfft", "F", nfft, values::count, "Zero-pad to F points; default ceil(N / D)");
  table.choice<Window>("window", window, window_names(), "Taper over the code; default rect");
  table
      .value("band", "LO:HI", band, parse_band,
             "Keep LO <= f < HI, in Hz, or in cycles per sample without a sample rate")
      .type = Option::Type::interval;
  table.value("bin", "B", bin, values::count, "Average B neighbouring frequencies");
  table.flag("snr", snr, "Add /snr: power / noise - 1");
  table.flag("no-conj", no_conjugate, "tx already holds the conjugate");
  table.flag("no-fused", no_fused, "On a GPU, use cuFFT for every length").affects_values = false;
}

Operation spectrum_operation() {
  return {.name = "spectrum",
          .summary = "Make range-frequency power maps, integrated over pulses",
          .example = "gpuproc spectrum echo.h5 map.h5 --integrate 1000 --band -5e6:5e6 --snr",
          .make_task = std::make_unique<SpectrumTask>,
          .pictures = pictures()};
}

}  // namespace gpuproc
