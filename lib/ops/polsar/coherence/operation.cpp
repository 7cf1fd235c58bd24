#include "ops/polsar/coherence/coherence.hpp"

#include <cctype>

#include "core/log.hpp"
#include "ops/polsar/coherence/known_phase.hpp"
#include "ops/polsar/coherence/noise_level.hpp"
#include "ops/polsar/series/complex_series.hpp"

namespace gpuproc::polsar {
namespace {

/// Parses --pairs into its one spelling: next, first, all, or a number from 2 on.
std::string pair_rule(const std::string& text) {
  std::string word = lower_case(text);
  if (word == "next" || word == "first" || word == "all") return word;
  if (word.empty() || std::isdigit(static_cast<unsigned char>(word[0])) == 0)
    throw UsageError("'{}' is not next, first, all or a number", text);
  const Index count = values::count(text);
  return count == 1 ? "next" : std::to_string(count);
}

std::vector<InterferometricPair> pairs_by(const std::string& rule, Index dates) {
  constexpr Index kMostPairs = 30'000;  // A GeoTIFF has under 2^16 bands.
  Index reach = rule == "next" ? 1 : dates;
  if (std::isdigit(static_cast<unsigned char>(rule[0])) != 0) reach = values::count(rule);
  std::vector<InterferometricPair> pairs;
  for (Index first = 0; first < (rule == "first" ? 1 : dates); ++first) {
    for (Index second = first + 1; second < dates && second - first <= reach; ++second)
      pairs.push_back({first, second});
    if (length_of(pairs) > kMostPairs) {
      throw UsageError(About{"pairs"}, "--pairs {} of {} dates is past the limit of {} pairs", rule,
                       dates, kMostPairs);
    }
  }
  return pairs;
}

/// The dates of the pairs belong to no row, so no part holds them.
void add_pairs(WrittenOutput& output, const std::string& rule) {
  const std::vector<InterferometricPair> pairs =
      pairs_by(rule, static_cast<Index>(recorded_number(output.attributes("/"), "dates")));
  const Index count = length_of(pairs);
  const std::unique_ptr<Sink> sink = output.add(
      {.axes = {{"pair", count}},
       .datasets = {
           {"first", ElementType::int64, {"pair"}, {{"long_name", "the earlier date, from 0"}}},
           {"second", ElementType::int64, {"pair"}, {{"long_name", "the later date, from 0"}}}}});
  std::vector<Index> dates(count);
  for (const Index dataset : {0, 1}) {
    std::ranges::transform(
        pairs, dates.begin(),
        dataset == 0 ? &InterferometricPair::first : &InterferometricPair::second);
    sink->write({dataset, {0, 1}, {0, count}}, reinterpret_cast<const std::byte*>(dates.data()));
  }
  sink->close();
}

class CoherenceTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table
        .value("pairs", "next|first|all|N", pairs_, pair_rule,
               "Pair each date with the next, the first, all others, or the next N; default next")
        .choices = {"next", "first", "all"};
    table.input("remove-phase", "DATASET", known_phase_,
                "Subtract these radians from each date: (date), or (date, row, column)");
    declare_map_format(table, format_);
    series_.declare(table, {"looks", "boxcar", "equivalent-looks"});
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    Series series = series_.open(inputs);
    std::vector<Scene> dates = series_.channels_of(series);
    if (!known_phase_.empty()) {
      remove_phase(dates, inputs.all().front().require(
                              {"phase", "--remove-phase", known_phase_, {.advancing_axis = 1}}));
    }
    const Scene& surveyed = series_.surveyed();
    Averaging& averaging = series.averaging;
    series_.scene().average_single_looks(surveyed, averaging);
    std::optional<double>& looks = series_.scene().looks().equivalent;
    if (!looks) {
      const Sample sample({&surveyed, 1}, averaging.kind, {averaging.rows, averaging.columns});
      looks = looks_of_coherence(sample, *series_.channel_of(surveyed).channels.front().source,
                                 averaging.mean_window());
    }
    log::info(
        "a window holds {} equivalent looks (--equivalent-looks), so noise alone would show a "
        "coherence of {:.2f}",
        *looks, coherence_of_noise(*looks));
    return make_coherence(
        dates, averaging,
        {pairs_by(pairs_, length_of(dates)), *looks, {series.dates, format_ != &formats::kHdf5}});
  }

  std::vector<Pass> passes() override {
    if (format_ != &formats::kHdf5) return {};
    return {{"pairs", Pass::When::after_rows, false, [this](PassContext& job) {
               add_pairs(job.output(), pairs_);
               return Attributes();
             }}};
  }

  [[nodiscard]] const Format& file_format() const override { return *format_; }

 private:
  ComplexSeriesOptions series_;
  std::string pairs_ = "next";
  std::string known_phase_;
  const Format* format_ = &formats::kHdf5;
};

plot::Hints coherence_pictures() {
  using Layers = plot::SeriesImage::Layers;
  return {.pictures = {{"", {"coherence"}, plot::SeriesImage{"coherence", Layers::pairs, true}},
                       {"", {"phase"}, plot::SeriesImage{"phase", Layers::pairs}}},
          .quantities = {{.dataset = "coherence",
                          .title = "Coherence",
                          .label = "Coherence",
                          .limits = {{0, 1}},
                          .keep = plot::Keep::mean},
                         {.dataset = "phase",
                          .title = "Interferogram",
                          .label = "Phase",
                          .units = "rad",
                          .is_phase = true}}};
}

}  // namespace

Operation coherence_operation() {
  return {.name = "coherence",
          .summary = "Coherence and interferograms of coregistered complex SAR images",
          .example = "gpuproc coherence slc/ --out coherence.tif --looks 2x8",
          .main_options = {"pairs", "looks", "boxcar", "polarisation", "png"},
          .unlisted_options = unlisted_for_scenes({"complex-names"}),
          .inputs = Operation::InputCount::several,
          .make_task = std::make_unique<CoherenceTask>,
          .pictures = coherence_pictures()};
}

}  // namespace gpuproc::polsar
