#include "ops/pulsed/search/search.hpp"

#include "ops/pulsed/feed/periods.hpp"
#include "ops/pulsed/inputs/pulsed_options.hpp"

namespace gpuproc {
namespace {

Sequence parse_accelerations(const std::string& text) {
  if (text.find(':') == std::string::npos) return {values::real(text)};
  return values::sequence(text, kMostAccelerations);
}

class SearchTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    options_.declare(table);
    pulses_.declare(table);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    PulseTrain train = pulses_.open(inputs.only());
    options_.coherent = std::min(options_.coherent, train.pulse_count);
    return make_search(std::move(train), options_);
  }

  std::vector<Pass> passes() override {
    return {{.name = "count pulses", .run = count_pulses},
            {.name = "detect", .run = [this](PassContext& job) { return detect(job, options_); }}};
  }

  void recall_options(WrittenOutput& output) override {
    const Attributes peaks = output.attributes("peak_power");
    options_.decimation = static_cast<Index>(recorded_number(peaks, "decimate"));
    options_.pfa = recorded_number(peaks, "pfa");
  }

 private:
  PulsedOptions pulses_;
  SearchOptions options_;
};

plot::Hints pictures() {
  const auto series = [](const char* dataset, const char* label, const std::string& units) {
    return plot::Quantity{
        .dataset = dataset,
        .rank = 2,
        .title = "Target search",
        .label = label,
        .units = units,
        .decibels = units.empty(),
        .keep = units.empty() ? plot::Keep::largest : plot::Keep::farthest_from_zero,
        .form = plot::Quantity::Form::series,
        .row_axis = "time",
        .column_axis = "range"};
  };
  return {.pictures = {{.needs = {"peak_power"}, .content = plot::SingleDataset{"peak_power"}}},
          .quantities = {series("peak_power", "Peak power", ""), series("noise", "Noise power", ""),
                         series("peak_velocity", "Velocity at the peak", "m/s"),
                         series("peak_acceleration", "Acceleration at the peak", "m/s²")},
          .detections = {{"detections/period", "detections/gate", "detections/snr",
                          "detections/velocity", "m/s"}}};
}

}  // namespace

void SearchOptions::declare(OptionTable& table) {
  table.value("coherent", "K", coherent, values::count,
              "Pulses summed coherently in each period; default 1");
  table
      .value("accelerations", "A:B:STEP", accelerations, parse_accelerations,
             "Accelerations to try, in m/s^2; default only 0")
      .spell = [this] {
    return accelerations.count == 1 ? Json(accelerations.first) : spelling_of(accelerations);
  };
  table.value("decimate", "D", decimation, values::count,
              "Sum D neighbouring products before the FFT");
  table.value("nfft", "F", nfft, values::count,
              "Zero-pad to F points; default: the least 2^a 3^b 5^c that holds a period");
  table.value("pfa", "P", pfa, values::chance,
              "Chance of a false alarm at each gate of each period; default 1e-6");
  table.flag("flip-doppler", flip_doppler, "The receiver mirrors the spectrum");
  table.flag("no-conj", no_conjugate, "tx already holds the conjugate");
  table.flag("no-fused", no_fused, "On a GPU, use cuFFT for every length").affects_values = false;
}

Operation search_operation() {
  return {.name = "search",
          .summary = "Find hard targets over range, velocity and acceleration",
          .example = "gpuproc search echo.h5 targets.h5 --decimate 25 --accelerations -200:200:4",
          .make_task = std::make_unique<SearchTask>,
          .table = detection_table(),
          .pictures = pictures()};
}

}  // namespace gpuproc
