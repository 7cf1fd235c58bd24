#include <algorithm>
#include <cmath>
#include <utility>

#include "core/log.hpp"
#include "ops/pulsed/lags/lag_defaults.hpp"
#include "ops/pulsed/lags/lags.hpp"
#include "ops/pulsed/periods/by_channel.hpp"
#include "ops/pulsed/periods/period_task.hpp"

namespace gpuproc {
namespace {

LagRun parse_lags(const std::string& text) {
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() != 2 && parts.size() != 3) throw UsageError("'{}' is not A:B[:STEP]", text);
  LagRun lags{values::closed_range(parts[0] + ":" + parts[1])};
  if (parts.size() == 3) lags.step = std::min(values::count(parts[2]), kHuge);
  return lags;
}

/// The run in its one spelling.
LagRun on_grid(LagRun run, Index downsample) {
  if (!run.step) run = {{round_up(run.samples.begin, downsample), run.samples.end}, downsample};
  const Index step = run.step.value_or(1);
  if (run.samples.empty()) {
    throw UsageError(About{"lags"}, "{} leaves no lag; pass other --lags",
                     downsample > 1 ? "--downsample" : "a code of one sample");
  }
  const Index count = divide_up(run.samples.size(), step);
  if (run.samples.begin % downsample != 0 || (count > 1 && step % downsample != 0)) {
    throw UsageError(
        About{"lags"},
        "--lags counts the recording's samples, and must be multiples of --downsample {}",
        downsample);
  }
  return {{run.samples.begin, run.samples.begin + (count - 1) * step + 1},
          count > 1 ? step : downsample};
}

std::vector<LagRun> default_lags(const PulseTrain& train, Index downsample) {
  std::vector<LagRun> runs = lags_of_codes(train, downsample);
  if (runs.empty()) return {{{1, train.code_length}}};
  Index count = 0;
  for (const LagRun& run : runs) count += divide_up(run.samples.size(), run.step.value_or(1));
  log::info("the code has pauses, and products at {} lags (see --lags)", count);
  return runs;
}

/// Scatter from all delays alike looks like a background unless the codes vary. Then the gates
/// must run on to where it has ended.
std::optional<Index> default_scatter_end(const PulseTrain& train, const LagOptions& options) {
  if (options.method == LagOptions::Method::decode || codes_vary_at(train, options.lags)) {
    return std::nullopt;
  }
  const Index end = std::max(farthest_scatter(train, options.downsample), gates_end(train.gates));
  log::info(
      "the codes vary too little to tell scatter from the background, so there is taken to be "
      "none from the delay {} on (see --scatter-end)",
      end);
  return end;
}

Attributes warn_of_unknowns(PassContext& job) {
  Index singular = 0;
  Index systems = 0;
  const SourcePtr counts = job.output().open("singular");
  for_each_value(*counts, [&](double count) {
    singular += static_cast<Index>(count);
    systems += count > 0 ? 1 : 0;
  });
  bool any_known = false;
  for_each_value(*job.output().open("variance"),
                 [&any_known](double variance) { any_known = any_known || !std::isnan(variance); });
  if (systems > 0) {
    log::warning(
        "the equations are singular at {} of {} lags of all periods, so {} values are NaN; use "
        "wider gates, more pulses or a code that varies, or --method decode",
        systems, element_count(counts->shape()), singular);
  } else if (!any_known) {
    log::warning("no product sees any gate, so all is NaN; check --lags, --ranges and the tx");
  }
  return {{"singular_systems", systems}};
}

class LagsTask final : public PeriodTask<LagOptions, PulseSum::of_powers> {
 public:
  std::unique_ptr<Computation> open(Inputs& inputs) override {
    pulses_.use_cut_off_pulses();
    PulseTrain train = pulses_.open(inputs.only());
    apply_cleaning(train, train.period_length(options_.integrate, kHuge), inputs.only());
    options_.complete(train.summed());
    // A product has echoes of the pulses before it, and a second sample up to a lag later.
    const Index reach = std::max(gates_end(train.gates), options_.scatter_end.value_or(0)) +
                        2 * train.code_length + 8 * options_.downsample +
                        options_.lags.back().samples.end;
    train.will_also_read({train.places.start(0) - reach,
                          train.places.own_samples(train.pulse_count - 1).end + reach});
    const auto make = [this](const PulseTrain& some) {
      return make_lags(some, options_, cleaning_);
    };
    ChannelStack pairs = options_.cross ? each_pair(train, make) : ChannelStack();
    pairs.kept = {
        {"acf",
         {"xcf", "E[conj z_first(t) z_second(t + lag)] of the scatter from one sample of delay"}},
        {"variance", {"xcf_variance", "E[|error of xcf|^2]"}}};
    return by_channel(train, make, std::move(pairs));
  }

  std::vector<Pass> own_passes() override {
    std::vector<Pass> passes{
        {.name = "count unknowns", .run = warn_of_unknowns, .only_judges = true}};
    if (options_.cross) passes.push_back(pair_names());
    return passes;
  }
};

plot::Hints lag_pictures() {
  const auto picture = [](const char* product, plot::LagProfiles::View view) {
    return plot::Picture{product, {"acf", "variance"}, plot::LagProfiles{"acf", "variance", view}};
  };
  const auto by_lag = [](const char* dataset, const char* label) {
    return plot::Quantity{.dataset = dataset,
                          .rank = 3,
                          .title = "Lag profiles",
                          .label = label,
                          .decibels = true,
                          .form = plot::Quantity::Form::map,
                          .row_axis = "range",
                          .column_axis = "lag",
                          .layer = "period"};
  };
  using enum plot::LagProfiles::View;
  return {
      .pictures = {picture("range-time", range_time), picture("profile", profile),
                   picture("ion-line", ion_line)},
      .quantities = {by_lag("acf", "ACF"), by_lag("variance", "Variance"), by_lag("xcf", "XCF")},
      .axes = {{"range", "Delay", "sample"}}};
}

}  // namespace

Json spelling_of(const LagRun& lags) {
  const std::string run = fmt::format("{}:{}", lags.samples.begin, lags.samples.end);
  return lags.step ? fmt::format("{}:{}", run, *lags.step) : run;
}

void LagOptions::declare(OptionTable& table) {
  table
      .comma_list("lags", "A:B[:STEP][,...]", lags, parse_lags,
                  "The lags, in samples; default: all from 1 up that the code has")
      .type = Option::Type::interval;
  table.value("integrate", "K", integrate, values::count,
              "Pulses in each period; default all, or one period of a period axis");
  table.choice<Method>("method", method, {{"invert", Method::invert}, {"decode", Method::decode}},
                       "Least squares, or only the diagonal of its equations; default invert");
  table.flag("cross", cross, "Add /xcf, the cross-correlations of each pair of channels");
  table.value("mix", "HZ", mix, values::real, "Shift this frequency of echo and tx to zero");
  table.value("downsample", "R", downsample, values::count,
              "Average R samples into one, after --mix; other options count the original samples");
  table.value("scatter-end", "DELAY", scatter_end, values::position,
              "No scatter comes from this many samples of delay on, nor from beyond the gates if "
              "they end later; default: the last delay received, if the codes do not vary");
  table.choice<Variance>(
      "variance", variance,
      {{"measured", Variance::measured}, {"independent", Variance::independent}},
      "Measure /variance on the pulses, or take all products as independent; default measured");
}

void LagOptions::complete(const PulseTrain& train) {
  integrate = train.period_length(integrate, kHuge);
  if (downsample > train.code_length) {
    throw UsageError(About{"downsample"}, "--downsample {} is more than the code's {} samples",
                     downsample, train.code_length);
  }
  if (std::abs(mix) > train.sample_rate.value_or(1)) {
    throw UsageError(About{"mix"}, "--mix {} is beyond the sample rate{}", mix,
                     train.sample_rate ? "" : ", or that is not known; pass --sample-rate");
  }
  if (lags.empty()) lags = default_lags(train, downsample);
  Index end = 0;
  for (LagRun& run : lags) {
    run = on_grid(run, downsample);
    if (run.samples.begin < std::exchange(end, run.samples.end)) {
      throw UsageError(About{"lags"}, "the runs of --lags must increase");
    }
  }
  if (!scatter_end) scatter_end = default_scatter_end(train, *this);
}

Operation lags_operation() {
  return {.name = "lags",
          .summary = "Make lag profiles: the scatter's autocorrelation at each gate",
          .example = "gpuproc lags echo.h5 acf.h5 --lags 1:32 --integrate 2000",
          .main_options = {"ranges", "lags", "integrate", "method", "outliers", "png"},
          .make_task = std::make_unique<LagsTask>,
          .pictures = lag_pictures()};
}

}  // namespace gpuproc
