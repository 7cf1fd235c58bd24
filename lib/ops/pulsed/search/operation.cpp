#include "io/read/read_context.hpp"
#include "ops/pulsed/periods/period_task.hpp"
#include "ops/pulsed/search/detect/detector.hpp"
#include "ops/pulsed/search/search.hpp"
#include "ops/tables.hpp"

namespace gpuproc {
namespace {

class SearchTask final : public PeriodTask<SearchOptions, PulseSum::coherent> {
 public:
  std::unique_ptr<Computation> open(Inputs& inputs) override {
    PulseTrain train = pulses_.open(inputs.only());
    inputs.only().note_table(kDetectionBytesPerGate * length_of(train.gates.delays));
    inputs.only().context()->require_room_for("gates", inputs.table_bytes());
    grid_ = design_grid(train, options_);
    options_ = grid_->options;
    return make_search(keep_cleaned(train, *options_.coherent, inputs.only()), *grid_, cleaning_);
  }

  std::vector<Pass> own_passes() override {
    const auto find = [this](PassContext& job) {
      const std::vector<double> rows = detect_targets(*train_, cleaning_, *grid_, job);
      write_table(job.output(), detection_table(time_units(*train_)), rows);
      detections_ += length_of(rows) / kDetectionColumns;
      return Attributes();
    };
    const auto gather = [this](PassContext& job) {
      return gather_detections(job, options_, detections_);
    };
    return {{"detect", Pass::When::after_share, true, find},
            {.name = "gather detections", .run = gather}};
  }

  void recall_options(WrittenOutput& output) override {
    const Attributes peaks = output.attributes("peak_power");
    options_.decimation = static_cast<Index>(recorded_number(peaks, "decimate"));
    options_.pfa = recorded_number(peaks, "pfa");
  }

 private:
  std::optional<SearchGrid> grid_;
  std::atomic<Index> detections_ = 0;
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

Operation search_operation() {
  return {.name = "search",
          .summary = "Find hard targets over range, velocity and acceleration",
          .example = "gpuproc search echo.h5 targets.h5 --decimate 25 --accelerations -200:200:4",
          .make_task = std::make_unique<SearchTask>,
          .table = detection_table("s"),
          .pictures = pictures()};
}

}  // namespace gpuproc
