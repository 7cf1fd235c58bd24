#include <cmath>

#include "core/log.hpp"
#include "ops/pulsed/periods/period_task.hpp"
#include "ops/pulsed/pulse_doppler/map_grid.hpp"
#include "ops/pulsed/pulse_doppler/map_noise.hpp"
#include "ops/pulsed/pulse_doppler/points.hpp"
#include "ops/tables.hpp"

namespace gpuproc {
namespace {

const std::vector<DetectionColumn> kMapColumns{
    kPeriod, kGate, kTime, kRange, kFrequency, kVelocity, kSnr, kRangeError, kVelocityError};

/// NaN unless the root's attributes give the carrier, and the sample rate that makes frequencies
/// Hz.
double velocity_of(double frequency, const Attributes& root) {
  const std::optional<double> carrier = number_in(root, "carrier");
  if (!carrier || !root.contains("sample_rate")) return NAN;
  const double speed = kSpeedOfLight / std::sqrt(number_in(root, "permittivity").value_or(1));
  // The phase of a deramped sweep grows with range.
  const double paths = root.contains("sweep_rate") ? 2 : root.contains("bistatic") ? -1 : -2;
  return frequency * speed / (paths * *carrier) + 0.0;  // No -0.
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
  const std::unique_ptr<Sink> sink = output.add(
      {.axes = {{"frequency", lines.size()}},
       .datasets = {{"velocity",
                     ElementType::float64,
                     {"frequency"},
                     {{"long_name", "radial velocity, positive receding"}, {"units", "m s-1"}}}}});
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

void refuse_cleaning_of_sweeps(const CleaningOptions& cleaning) {
  if (cleaning.rx_windows.empty() && cleaning.rx_mask.empty() && !cleaning.clutter) return;
  throw UsageError(
      About{"sweep-rate"},
      "sweeps take no --rx-window, --rx-mask or --clutter; name a slice of their samples "
      "with --echo, and cancel motionless reflectors with --mti mean");
}

/// A path that lies between samples reaches into the delays on both sides of it.
Range passive_clutter(const Gates& gates) {
  const Range delays{-32, std::ranges::max(gates.delays) + 9};
  if (delays.size() > CleaningOptions::kMostClutterDelays) {
    throw UsageError(About{"clutter"},
                     "motionless echoes can be cancelled at {} delays, which the gates pass; say "
                     "where with --clutter",
                     CleaningOptions::kMostClutterDelays);
  }
  log::info("cancelling motionless echoes at the delays {}:{} (see --clutter)", delays.begin,
            delays.end);
  return delays;
}

class PulseDopplerTask final : public PeriodTask<PulseDopplerOptions, PulseSum::coherent> {
 public:
  std::unique_ptr<Computation> open(Inputs& inputs) override {
    PulseTrain& train = train_.emplace(pulses_.open(inputs.only(), options_.flip_doppler));
    options_.fit_to(train);
    if (train.sweep) refuse_cleaning_of_sweeps(cleaning_);
    if (train.is_bistatic && !cleaning_.clutter) cleaning_.clutter = passive_clutter(train.gates);
    apply_cleaning(train, *options_.coherent, inputs.only());
    if (train.channel_count() > 1) measure_channels(train, inputs.only().pool());
    if (!train.sweep) cleaning_.backgrounds = std::make_shared<Backgrounds>();
    cfar_.rules = make_rule_book(train, options_);
    std::unique_ptr<Computation> rows = make_pulse_doppler(train, options_, cfar_, cleaning_);
    table_.units = DetectionUnits::of(rows->layout());
    return rows;
  }

  std::unique_ptr<Follower> follow(const Share& share) override {
    const detect::Receivers* receivers = receivers_ ? &*receivers_ : nullptr;
    if (train_->sweep)
      return detect::detect_points(*train_, options_, cfar_, receivers, share, table_);
    return detect_in_maps(*train_, cleaning_, options_, cfar_, receivers, share, table_);
  }

  std::vector<Pass> own_passes() override {
    const auto gather = [this](PassContext& job) {
      const Index count = join_tables(job, detection_table(with_channel_columns(kMapColumns)))
                              .value_or(table_.rows.load());
      log::info("detections: {}", count);
      return Attributes{{"detections", count}};
    };
    return {{.name = "gather detections", .run = gather},
            {.name = "velocities", .run = add_velocities}};
  }

 protected:
  void declare_more(OptionTable& table) override { pulses_.declare_other_radars(table); }

 private:
  void measure_channels(const PulseTrain& train, ThreadPool& pool) {
    const detect::Receivers& receivers =
        receivers_.emplace(train, detect::noise_of_maps(train, options_, cleaning_, pool),
                           options_.flip_doppler != train.sweep.has_value());
    table_.add_channels(train);
    if (options_.independent_channels) return;
    options_.independent_channels =
        std::round(100 * receivers.noise.independent_channels(options_.pfa)) / 100;
    log::info(
        "the noise of the {} channels is like that of {} independent ones (see "
        "--independent-channels)",
        train.channel_count(), *options_.independent_channels);
  }

  std::optional<PulseTrain> train_;
  std::optional<detect::Receivers> receivers_;
  Cfar cfar_;
  DetectionTable table_{kMapColumns};
};

plot::Hints pictures() {
  const plot::Quantity cube{.dataset = "cube",
                            .title = "Pulse-Doppler map",
                            .decibels = true,
                            .darkest = 0.3,
                            .form = plot::Quantity::Form::map,
                            .row_axis = "range",
                            .column_axis = "frequency",
                            .layer = "period"};
  plot::Quantity power = cube;
  power.dataset = "power";
  power.rank = 3;
  power.label = "Power";
  const plot::Points points{"detections/range",
                            {"detections/direction_x", "detections/direction_y"}};
  return {.pictures = {{"points", {"detections/direction_x"}, points},
                       {.needs = {"power"}, .content = plot::SingleDataset{"power"}},
                       {.needs = {"compressed"}, .content = plot::SingleDataset{"compressed"}},
                       {"points", {"detections/range"}, points}},
          .quantities = {power,
                         cube,
                         {.dataset = "compressed",
                          .rank = 2,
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
      .main_options = {"ranges", "coherent", "mti", "pfa", "keep", "csv", "png"},
      .make_task = std::make_unique<PulseDopplerTask>,
      .table = detection_table(with_channel_columns(kMapColumns)),
      .pictures = pictures()};
}

}  // namespace gpuproc
