#include "core/log.hpp"
#include "io/read/read_context.hpp"
#include "ops/pulsed/detection/chances.hpp"
#include "ops/pulsed/detection/channel_values.hpp"
#include "ops/pulsed/periods/period_task.hpp"
#include "ops/pulsed/search/peak_grid.hpp"
#include "ops/pulsed/search/search.hpp"
#include "ops/tables.hpp"

namespace gpuproc {
namespace {

const std::vector<DetectionColumn> kSearchColumns{kPeriod,    kGate,          kTime,
                                                  kRange,     kVelocity,      kAcceleration,
                                                  kSnr,       kVelocityError, kAccelerationError,
                                                  kRangeError};

/// A search of one gate holds its series, a chirp, and the FFT's scratch.
constexpr Index kSeriesOfOneRow = 4;

/// Says what the grid covers, where the options `given` left that open.
void log_choices(const SearchGrid& grid, const SearchOptions& given) {
  const Sequence& accelerations = *grid.options.accelerations;
  const bool chose_walk = grid.walk.reach > 0 && !given.range_walk;
  const bool chose_accelerations = accelerations.count > 1 && !given.accelerations;
  if (!chose_walk && !chose_accelerations) return;
  const std::string searched = fmt::format(
      "{:.6g} m/s of velocities, {} accelerations, and a range walk of up to {} samples",
      grid.velocity_span(), accelerations.count, grid.walk.reach * grid.walk.step);
  constexpr double kSecondsOfACore = 3e10;
  if (grid.products < kSecondsOfACore) return log::info("searching {}", searched);
  log::warning(
      "searching {} will take long; narrow --velocities or --accelerations, lower --coherent, or "
      "pass --no-range-walk",
      searched);
}

/// Adds the table, and returns its length.
Index detect_as_released(PassContext& job, const SearchOptions& options) {
  log::warning(
      "these shards are from release 0.1.0, so the detections are as it made them; "
      "run the search again for refined ones");
  Table table =
      detection_table({kPeriod, kGate, kTime, kRange, kVelocity, kAcceleration, kSnr},
                      {.time = text_in(job.output().attributes("time"), "units").value_or("s")});
  table.columns[1].long_name = "index along /range";
  table.columns.back().long_name = "peak power / noise level - 1, linear";
  const std::vector<double> rows = detect_in_released_shards(job, options);
  write_table(job.output(), table, rows);
  return length_of(rows) / length_of(table.columns);
}

class SearchTask final : public PeriodTask<SearchOptions, PulseSum::coherent> {
 public:
  std::unique_ptr<Computation> open(Inputs& inputs) override {
    PulseTrain train = pulses_.open(inputs.only(), options_.flip_doppler);
    inputs.only().note_table(kDetectionBytesPerGate * length_of(train.gates.delays));
    inputs.only().context()->require_room_for("gates", inputs.table_bytes());
    grid_ = design_grid(train, options_);
    // The detector searches some gates again while the row pass holds its own buffers.
    inputs.only().note_table(kSeriesOfOneRow * grid_->running_bytes());
    log_choices(*grid_, options_);
    options_ = grid_->options;
    apply_cleaning(train, *options_.coherent, inputs.only());
    if (train.channel_count() > 1) {
      receivers_.emplace(
          train,
          detect::noise_of_samples(train, cleaning_, *options_.coherent, inputs.only().pool()),
          options_.flip_doppler);
    }
    table_.add_channels(train);
    train_ = receivers_ ? train.summed() : train;
    cleaning_.backgrounds = std::make_shared<Backgrounds>();
    std::unique_ptr<Computation> rows = make_search(*train_, *grid_, cleaning_);
    table_.units = DetectionUnits::of(rows->layout());
    return rows;
  }

  std::unique_ptr<Follower> follow(const Share& share) override {
    return detect_in_peaks(*train_, cleaning_, *grid_, receivers_ ? &*receivers_ : nullptr, share,
                           table_);
  }

  std::vector<Pass> own_passes() override {
    const auto gather = [this](PassContext& job) {
      const Index count =
          join_tables(job, detection_table(with_channel_columns(kSearchColumns)), [&] {
            return detect_as_released(job, options_);
          }).value_or(table_.rows.load());
      log::info("detections: {}", count);
      const Attributes peaks = job.output().attributes("peak_power");
      return Attributes{
          {"detections", count},
          {"threshold", threshold_for(recorded_number(peaks, "independent_cells"), options_.pfa)}};
    };
    return {{.name = "gather detections", .run = gather}};
  }

  void recall_options(WrittenOutput& output) override {
    const Attributes peaks = output.attributes("peak_power");
    options_.decimation = static_cast<Index>(recorded_number(peaks, "decimate"));
    options_.pfa = recorded_number(peaks, "pfa");
  }

 private:
  std::optional<PulseTrain> train_;
  std::optional<SearchGrid> grid_;
  std::optional<detect::Receivers> receivers_;
  DetectionTable table_{kSearchColumns};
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
          .main_options = {"ranges", "coherent", "velocities", "accelerations", "decimate", "pfa",
                           "csv", "png"},
          .make_task = std::make_unique<SearchTask>,
          .table = detection_table(with_channel_columns(kSearchColumns)),
          .pictures = pictures()};
}

}  // namespace gpuproc
