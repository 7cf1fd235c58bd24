#include "ops/polsar/series/complex_series.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "kernels/series/interferometry.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/survey/contents.hpp"

namespace gpuproc::polsar {

void ComplexSeriesOptions::declare(OptionTable& table, const std::vector<std::string>& also) {
  std::vector<std::pair<std::string, std::string>> names;
  for (const char* name : {"HH", "HV", "VH", "VV", "RH", "RV", "LH", "LV"})
    names.emplace_back(name, name);
  table
      .choice("polarisation", polarisation_, names,
              "The channel to use; default: the first co-polar one")
      .placeholder = "NAME";
  series_.declare(table);
  std::vector<std::string> left_out{"channels", "input-scale", "calibrate",
                                    "matrix",   "gain",        "looks",
                                    "boxcar",   "enl",         "equivalent-looks"};
  for (const std::string& name : also) std::erase(left_out, name);
  declare_scene_without(table, scene_, left_out);
  table.find("planes")->help = "The channel of each band, in order, as in VV,VH";
}

Series ComplexSeriesOptions::open(Inputs& inputs) {
  Series series = series_.open(inputs, scene_, SeriesOptions::LoneImage::is_channel);
  for (const Scene& date : series.scenes) {
    if (!date.matrices || date.matrices->complex_channel) continue;
    throw InputError(
        "{} holds powers or matrices, which have no phase to compare with another date's; give "
        "coregistered complex images (SLC)",
        date.arrays().front()->name());
  }
  const Scene& first = series.scenes.front();
  if (!polarisation_ && first.channels.size() > 1) {
    polarisation_ = first.channels.front().name;
    log::info("of {}, the channel {} is used (--polarisation)", first.channel_names(),
              *polarisation_);
  }
  const Averaging& averaging = series.averaging;
  surveyed_ = dates_on_common_ground(series.scenes, averaging.kind,
                                     {averaging.rows, averaging.columns}, true)
                  .front();
  return series;
}

Scene ComplexSeriesOptions::channel_of(Scene date) const {
  const std::string names = date.channel_names();
  if (date.matrices) date.channels = {{names, date.matrices->complex_channel}};
  date.matrices.reset();
  if (!polarisation_) return date;
  std::erase_if(date.channels,
                [this](const Polarisation& channel) { return channel.name != *polarisation_; });
  if (date.channels.empty()) {
    throw UsageError(About{"polarisation"}, "--polarisation {}: the dates have {}", *polarisation_,
                     names.empty() ? "one image without a name" : names);
  }
  return date;
}

std::vector<Scene> ComplexSeriesOptions::channels_of(const Series& series) const {
  std::vector<Scene> dates = series.scenes;
  for (Scene& date : dates) date = channel_of(date);
  return dates;
}

std::unique_ptr<Computation> make_samples(const Scene& channel, const Averaging& averaging) {
  const auto keep = [](const Pixels& pixels, Index count, const std::vector<PixelField>& fields,
                       std::byte* output, Stream& stream) {
    launch(
        stream,
        SampleKernel{{count}, pixels.data + pixels.placement.offset[0], fields.front().in(output)});
  };
  return make_averaging(
      channel, {.rows = averaging.rows, .columns = averaging.columns, .kind = MatrixKind::c2},
      {.datasets = {{"samples", ElementType::complex64, {"row", "column"}}},
       .launch = keep,
       .averages_later = true});
}

Layout interferometric_layout(const Scene& channel, const Averaging& averaging) {
  Layout layout = make_averaging(channel, averaging,
                                 {.datasets = {{"", ElementType::float32, {"row", "column"}}}})
                      ->layout();
  layout.attributes.erase("matrix");
  layout.datasets.front().attributes.erase("matrix");
  return layout;
}

}  // namespace gpuproc::polsar
