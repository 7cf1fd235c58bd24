#include <cmath>

#include "core/log.hpp"
#include "ops/pulsed/periods/period_task.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"
#include "ops/tables.hpp"

namespace gpuproc {
namespace {

constexpr const char* kVelocityName = "radial velocity, positive receding";

/// With the units of the output's axes.
Table table_for(const std::string& time, const std::string& range, const std::string& frequency) {
  using enum ElementType;
  return {.group = "detections",
          .columns = {{"period", int64, "index along /time", "1"},
                      {"gate", int64, "index along /range", "1"},
                      {"time", float64, "time of the period's first scheduled pulse", time},
                      {"range", float64, "range", range},
                      {"frequency", float64, "Doppler frequency", frequency},
                      {"velocity", float32, kVelocityName, "m s-1"},
                      {"snr", float32, "power / mean power of the training cells, linear", "1"}},
          .utc_of = "time"};
}

template <class AttributesOf>
Table table_with_units(const AttributesOf& attributes_of) {
  const auto units = [&](const char* axis) {
    return text_in(attributes_of(axis), "units").value_or("");
  };
  return table_for(units("time"), units("range"), units("frequency"));
}

/// NaN unless the root's attributes give the carrier, and the sample rate that makes frequencies
/// Hz.
double velocity_of(double frequency, const Attributes& root) {
  const std::optional<double> carrier = number_in(root, "carrier");
  if (!carrier || !root.contains("sample_rate")) return NAN;
  return -frequency * kSpeedOfLight / (2 * *carrier) + 0.0;  // No -0.
}

Attributes add_velocities(PassContext& job) {
  WrittenOutput& output = job.output();
  const Attributes root = output.attributes("/");
  if (std::isnan(velocity_of(0, root))) {
    log::info("without --carrier and --sample-rate there are no velocities");
    return {};
  }
  const double per_hertz = velocity_of(1, root);
  const SourcePtr frequencies = output.open("frequency");
  const Range lines{0, element_count(frequencies->shape())};
  const std::unique_ptr<Sink> sink =
      output.add({.axes = {{"frequency", lines.size()}},
                  .datasets = {{"velocity",
                                ElementType::float64,
                                {"frequency"},
                                {{"long_name", kVelocityName}, {"units", "m s-1"}}}}});
  constexpr Index kPiece = 64 * kKiB;
  for (Index i = 0; i < divide_up(lines.size(), kPiece); ++i) {
    const Range some = piece(lines, kPiece, i);
    std::vector<double> values(some.size());
    read_flat(*frequencies, some, values.data());
    for (double& value : values) value = value * per_hertz + 0.0;
    sink->write({0, {0, 1}, some}, reinterpret_cast<const std::byte*>(values.data()));
  }
  sink->close();
  return {};
}

/// Of a table's rows, those at zero frequency.
Index count_motionless(const std::vector<double>& rows) {
  constexpr Index kColumns = 7;
  constexpr Index kFrequency = 4;
  Index count = 0;
  for (Index i = kFrequency; i < length_of(rows); i += kColumns) count += rows[i] == 0 ? 1 : 0;
  return count;
}

class PulseDopplerTask final : public PeriodTask<PulseDopplerOptions, PulseSum::coherent> {
 public:
  std::unique_ptr<Computation> open(Inputs& inputs) override {
    PulseTrain train = pulses_.open(inputs.only());
    options_.fit_to(train);
    std::unique_ptr<Computation> rows = make_pulse_doppler(
        keep_cleaned(train, *options_.coherent, inputs.only()), options_, found_, cleaning_);
    layout_ = rows->layout();
    return rows;
  }

  std::vector<Pass> own_passes() override {
    return {{"list detections", Pass::When::after_share, true,
             [this](PassContext& job) { return list(job); }},
            {.name = "gather detections", .run = [this](PassContext& job) { return gather(job); }},
            {.name = "velocities", .run = add_velocities}};
  }

 private:
  /// Writes the table of a whole job, or of one part.
  Attributes list(PassContext& job) {
    const Range rows = job.rows();
    const std::vector<DetectedCell> cells = found_->take(
        {divide_up(rows.begin, *options_.coherent), divide_up(rows.end, *options_.coherent)});
    const Axis& time = layout_.axis("time");
    const Axis& range = layout_.axis("range");
    const Axis& frequency = layout_.axis("frequency");
    std::vector<double> table;
    for (const auto [period, gate, line, snr] : cells) {
      const double hertz = frequency.value(line);
      table.insert(table.end(),
                   {static_cast<double>(period), static_cast<double>(gate), time.value(period),
                    range.value(gate), hertz, velocity_of(hertz, layout_.attributes), snr});
    }
    write_table(job.output(), table_with_units([this](const char* axis) {
                  return layout_.axis(axis).attributes;
                }),
                table);
    listed_ += length_of(cells);
    motionless_ += count_motionless(table);
    return {};
  }

  /// Joins the tables of the parts, if there are parts.
  Attributes gather(PassContext& job) const {
    const Table table =
        table_with_units([&job](const char* axis) { return job.output().attributes(axis); });
    const std::optional<std::vector<double>> rows = join_tables(job, table);
    const Index count = rows ? length_of(*rows) / length_of(table.columns) : listed_.load();
    log::info("detections: {}", count);
    suggest_canceller(job, rows ? count_motionless(*rows) : motionless_.load(), count);
    return {{"detections", count}};
  }

  void suggest_canceller(PassContext& job, Index motionless, Index all) const {
    constexpr Index kFewestOfClutter = 20;
    if (options_.mti != Mti::none || motionless < kFewestOfClutter || 2 * motionless < all) return;
    if (element_count(job.output().open("frequency")->shape()) < 3) return;
    log::warning("{} of the {} detections are motionless; if they are clutter, pass --mti mean",
                 motionless, all);
  }

  std::shared_ptr<DetectedCells> found_ = std::make_shared<DetectedCells>();
  Layout layout_;  // Its axes refer to the row pass.
  std::atomic<Index> listed_ = 0;
  std::atomic<Index> motionless_ = 0;
};

plot::Hints pictures() {
  return {.pictures = {{.needs = {"power"}, .content = plot::SingleDataset{"power"}},
                       {.needs = {"compressed"}, .content = plot::SingleDataset{"compressed"}}},
          .quantities = {{.dataset = "power",
                          .rank = 3,
                          .title = "Pulse-Doppler map",
                          .label = "Power",
                          .decibels = true,
                          .darkest = 0.3,
                          .form = plot::Quantity::Form::map,
                          .row_axis = "range",
                          .column_axis = "frequency",
                          .layer = "period"},
                         {.dataset = "compressed",
                          .title = "Compressed pulses",
                          .decibels = true,
                          .form = plot::Quantity::Form::map,
                          .row_axis = "pulse",
                          .column_axis = "range"}},
          .axes = {{"frequency", "Doppler frequency"}, {"range", "Delay", "sample"}},
          .detections = {{"detections/period", "detections/gate", "detections/snr",
                          "detections/velocity", "m/s", "detections/frequency"}}};
}

}  // namespace

Operation pulse_doppler_operation() {
  return {
      .name = "pulse-doppler",
      .summary = "Compress pulses, transform across them, and detect targets by CFAR",
      .example = "gpuproc pulse-doppler echo.h5 map.h5 --coherent 128 --mti mean --csv targets.csv",
      .make_task = std::make_unique<PulseDopplerTask>,
      .table = table_for("s", "m", "Hz"),
      .pictures = pictures()};
}

}  // namespace gpuproc
