#include "ops/polsar/phase_link/phase_link.hpp"

#include "core/log.hpp"
#include "kernels/phase_link/kernel.hpp"
#include "ops/polsar/series/complex_series.hpp"

namespace gpuproc::polsar {
namespace {

Index ministack_size(const std::string& text) {
  const Index dates = values::count(text);
  if (dates < 2 || dates > kLargestMinistack)
    throw UsageError("a ministack has 2 to {} dates, not {}", kLargestMinistack, text);
  return dates;
}

Extent cell_size(const std::string& text) {
  constexpr Index kLongestStride = 1024;
  const Extent strides = values::extent(text);
  if (std::max(strides.rows, strides.columns) > kLongestStride)
    throw UsageError("the limit is {}", kLongestStride);
  return strides;
}

class PhaseLinkTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    using Method = PhaseLinking::Method;
    table.value("window", "ROWSxCOLUMNS", linking_.window, window_with_neighbours(255),
                "The window in which homogeneous neighbours are sought; odd, and by default 15x29");
    table.value("strides", "ROWSxCOLUMNS", linking_.strides, cell_size,
                "Write one pixel, the centre, for each block of this size; default 1x1");
    table.value("significance", "P", linking_.significance, values::chance,
                "The chance that a homogeneous neighbour is left out; default 0.001");
    table.choice<Method>("method", linking_.method, {{"emi", Method::emi}, {"evd", Method::evd}},
                         "The estimator; default emi, which is closer to maximum likelihood");
    table.value("ministack", "N", linking_.ministack, ministack_size,
                "A longer series is linked in pieces of at most N dates; default and limit 30");
    declare_map_format(table, format_);
    series_.declare(table, {});
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    const Series series = series_.open(inputs);
    const std::vector<Scene> dates = series_.channels_of(series);
    if (length_of(dates) > linking_.ministack) {
      log::info("{} dates are linked in {} ministacks (--ministack)", dates.size(),
                divide_up(length_of(dates), linking_.ministack));
    }
    linking_.output = {series.dates, format_ != &formats::kHdf5};
    return make_phase_link(dates, series.averaging, linking_);
  }

  [[nodiscard]] const Format& file_format() const override { return *format_; }

 private:
  ComplexSeriesOptions series_;
  PhaseLinking linking_;
  const Format* format_ = &formats::kHdf5;
};

plot::Hints phase_link_pictures() {
  const auto map_of = [](const char* dataset, const char* title, const char* label,
                         std::optional<plot::Interval> limits) {
    return plot::Quantity{.dataset = dataset,
                          .title = title,
                          .label = label,
                          .limits = limits,
                          .keep = plot::Keep::mean};
  };
  return {.pictures = {{"", {"phase"}, plot::SeriesImage{"phase"}}},
          .quantities = {
              {.dataset = "phase",
               .title = "Linked phase, against the first date",
               .label = "Phase",
               .units = "rad",
               .is_phase = true},
              map_of("temporal_coherence", "Temporal coherence", "Coherence", {{0, 1}}),
              map_of("neighbours", "Alike neighbours", "Pixels", {}),
              map_of("amplitude_dispersion", "Amplitude dispersion", "Dispersion", {{0, 1}})}};
}

}  // namespace

Operation phase_link_operation() {
  return {.name = "phase-link",
          .summary = "One phase for each date of a coregistered SAR stack, from all its pairs",
          .example = "gpuproc phase-link slc/ --out linked.tif --strides 3x6",
          .main_options = {"window", "strides", "polarisation", "png"},
          .unlisted_options = unlisted_for_scenes({"complex-names"}),
          .inputs = Operation::InputCount::several,
          .make_task = std::make_unique<PhaseLinkTask>,
          .pictures = phase_link_pictures()};
}

}  // namespace gpuproc::polsar
