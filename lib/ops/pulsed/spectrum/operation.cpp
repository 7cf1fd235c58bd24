#include "ops/pulsed/spectrum/spectrum.hpp"

#include <cmath>

#include "core/log.hpp"
#include "ops/pulsed/cleaning/quiet_window.hpp"
#include "ops/pulsed/periods/by_channel.hpp"
#include "ops/pulsed/periods/period_task.hpp"
#include "ops/pulsed/spectrum/noise_gates.hpp"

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
    apply_cleaning(train, *options_.integrate, inputs.only());
    options_.snr = options_.snr || options_.snr_window;
    cleaning_.require_received("snr-window", options_.snr_window, train);
    if (options_.snr && !options_.snr_window)
      choose_snr_window(train.summed(), inputs.only().pool());
    if (const std::optional<Range> window = options_.snr_window) {
      train.will_also_read({train.places.start(0) + window->begin - train.code_length,
                            train.places.start(train.pulse_count - 1) + window->end});
    }
    ChannelStack pairs;
    if (options_.cross) {
      pairs.axis = pair_axis(train);
      pairs.parts.push_back(make_cross_spectra(train, options_, cleaning_));
    }
    const auto of_channel = [this](const PulseTrain& one) {
      return make_spectrum(one, options_, cleaning_);
    };
    return by_channel(train, of_channel, std::move(pairs));
  }

  std::vector<Pass> own_passes() override {
    std::vector<Pass> passes;
    if (options_.cross) passes.push_back(pair_names());
    if (!options_.snr) return passes;
    passes.push_back({.name = "snr", .run = [this](PassContext& job) {
                        add_snr(job, options_, cleaning_.noise_window.has_value());
                        return Attributes();
                      }});
    return passes;
  }

  void recall_options(WrittenOutput& output) override {
    const Attributes power = output.attributes("power");
    options_.snr = recorded_number(power, "with_snr") != 0;
    options_.bin = static_cast<Index>(recorded_number(power, "bin"));
  }

 private:
  void choose_snr_window(const PulseTrain& train, ThreadPool& pool) {
    const Index longest =
        NoiseGates::useful_samples(train.code_length, options_.integrate.value_or(1));
    const Range window = find_quiet_window(train, cleaning_, longest, pool);
    options_.snr_window = window;
    if (window == cleaning_.noise_window) return;
    log::info("the noise is that of the quietest samples, {}:{} of each pulse (see --snr-window)",
              window.begin, window.end);
  }
};

plot::Hints spectrum_pictures() {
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
  add("cross", "Cross-spectrum", 0.02);
  hints.quantities.push_back({.dataset = "noise",
                              .rank = 2,
                              .title = "Noise spectrum",
                              .label = "Power",
                              .decibels = true,
                              .form = plot::Quantity::Form::series,
                              .row_axis = "time",
                              .column_axis = "frequency"});
  return hints;
}

}  // namespace

Json spelling_of(Band band) {
  const auto end = [](double hertz) { return std::isinf(hertz) ? "" : fmt::format("{}", hertz); };
  return end(band.low) + ":" + end(band.high);
}

void SpectrumOptions::declare(OptionTable& table) {
  table.value("integrate", "K", integrate, values::count,
              "Pulses in each map; default all, or one period of a period axis");
  table.value("decimate", "D", decimation, values::count,
              "Sum D neighbouring products before the FFT");
  table.value("nfft", "F", nfft, values::count, "Zero-pad to F points; default ceil(N / D)");
  table.choice<Window>("window", window, window_names(), "Taper over the code; default rect");
  table
      .value("band", "LO:HI", band, parse_band,
             "Keep LO <= f < HI, in Hz, or in cycles per sample without a sample rate")
      .type = Option::Type::interval;
  table.value("bin", "B", bin, values::count, "Average B neighbouring frequencies");
  table.flag("cross", cross, "Add /cross, the cross-spectra of each pair of channels");
  table.flag("snr", snr, "Add /noise, the noise's spectrum, and /snr: power / noise - 1");
  table.value(
      "snr-window", "A:B", snr_window, values::closed_range,
      "The samples of each pulse that give /noise; default --noise-window, or the quietest");
  table.flag("no-conj", no_conjugate, "tx already holds the conjugate");
  table.flag("no-fused", no_fused, "On a GPU, use cuFFT for every length").affects_values = false;
}

Operation spectrum_operation() {
  return {.name = "spectrum",
          .summary = "Make range-frequency power maps, integrated over pulses",
          .example = "gpuproc spectrum echo.h5 map.h5 --integrate 1000 --band -5e6:5e6 --snr",
          .main_options = {"ranges", "integrate", "window", "band", "bin", "snr", "png"},
          .make_task = std::make_unique<SpectrumTask>,
          .pictures = spectrum_pictures()};
}

}  // namespace gpuproc
