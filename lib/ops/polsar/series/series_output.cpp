#include "ops/polsar/series/series_output.hpp"

#include "core/packing.hpp"
#include "ops/polsar/series/date_labels.hpp"

namespace gpuproc::polsar {

void add_date_axis(Layout& layout, const SeriesOutput& output, Index count) {
  layout.attributes["dates"] = count;
  record_dates(layout.attributes, output.dates);
  layout.axes.push_back(recorded_date_axis(layout.attributes).value_or(Axis{"date", count}));
}

void add_images(Layout& layout, const SeriesOutput& output, Dataset model, const std::string& axis,
                const std::vector<std::string>& labels) {
  if (output.as_planes) {
    for (const std::string& label : labels) layout.datasets.emplace_back(model).name += "_" + label;
    return;
  }
  model.axes.insert(model.axes.begin(), axis);
  model.layers = length_of(labels);
  layout.datasets.push_back(std::move(model));
}

SeriesResults::SeriesResults(const Layout& layout, Range rows) {
  Packing packing;
  for (Index number = 0; number < length_of(layout.datasets); ++number) {
    const Dataset& dataset = layout.datasets[number];
    const Index length = layout.entry_length(dataset);
    for (Index layer = 0; layer < dataset.layers; ++layer) {
      blocks_.push_back(
          {{number, shifted(rows, layer * layout.rows), {0, length}},
           packing.add<std::byte>(rows.size(), length, size_of(dataset.type)).offset});
      row_bytes_.push_back(capped_product(length, size_of(dataset.type)));
    }
  }
  bytes_ = packing.bytes();
}

SeriesResults SeriesResults::from_row(Index row) const {
  SeriesResults later = *this;
  later.first_row_ = row;
  return later;
}

}  // namespace gpuproc::polsar
