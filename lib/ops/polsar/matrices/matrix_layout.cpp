#include "ops/polsar/matrices/matrix_layout.hpp"

#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "core/text.hpp"

namespace gpuproc::polsar {
namespace {

Attribute as_attribute(double looks) {
  if (looks == std::floor(looks) && looks < 1e18) return static_cast<Index>(looks);
  return std::round(looks * 100) / 100;
}

/// The filters of the input and of this job, in words.
std::string filter_history(const Scene& scene, const Averaging& averaging) {
  std::vector<std::string> filters;
  if (scene.matrices && !scene.matrices->filter.empty()) filters.push_back(scene.matrices->filter);
  if (averaging.filter == Filter::refined_lee) {
    filters.push_back(fmt::format("refined Lee {} for {} looks", averaging.window.rows,
                                  averaging.filtered_looks(scene)));
  } else if (averaging.window_pixels() > 1) {
    filters.push_back("boxcar " + in_words(averaging.window));
  }
  if (const std::optional<NonLocal>& filter = averaging.nonlocal) {
    filters.push_back(fmt::format("non-local means {} with patch {} and limit {:.4g}",
                                  filter->search, filter->patch,
                                  static_cast<float>(filter->limit.value_or(0))));
  }
  return join(filters, ", then ");
}

}  // namespace

std::string in_words(Extent window) {
  if (window.rows == window.columns) return std::to_string(window.rows);
  return fmt::format("{}x{}", window.rows, window.columns);
}

Layout matrix_layout(const Scene& scene, const Averaging& averaging,
                     const MatrixProducts& outputs) {
  Layout layout{
      .rows = averaging.rows.size() / averaging.looks.rows,
      .axes = {looked_axis("row", scene.rows, averaging.rows, averaging.looks.rows),
               looked_axis("column", scene.columns, averaging.columns, averaging.looks.columns)},
      .datasets = outputs.datasets,
      .attributes = {{"matrix", to_string(averaging.kind)},
                     {"looks", as_attribute(averaging.looks_of(scene))}}};
  layout.axes.insert(layout.axes.end(), outputs.axes.begin(), outputs.axes.end());
  if (!scene.channel_names().empty()) layout.attributes["channels"] = scene.channel_names();
  if (scene.is_bistatic && averaging.kind == MatrixKind::c4) {
    layout.attributes["polar_case"] = "bistatic";
  }
  if (const std::string history = filter_history(scene, averaging); !history.empty()) {
    layout.attributes["filter"] = history;
  }
  for (Dataset& dataset : layout.datasets) {
    dataset.attributes.insert(layout.attributes.begin(), layout.attributes.end());
  }
  if (scene.georeference) {
    const Extent first{averaging.rows.begin, averaging.columns.begin};
    place_on_map(layout, scene.georeference->of_blocks(first, averaging.looks));
  }
  return layout;
}

}  // namespace gpuproc::polsar
