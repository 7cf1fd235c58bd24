#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/attributes.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace gpuproc {

/// A dimension scale. Without `value` it names a dimension and stores no coordinates.
struct Axis {
  std::string name;
  Index size = 0;
  ElementType type = ElementType::float64;  ///< float64 or int64.
  std::function<double(Index)> value;
  Attributes attributes;
};

/// An axis whose coordinates are first, first + 1, and so on.
[[nodiscard]] Axis index_axis(std::string name, Index size, std::string long_name, Index first = 0);

/// An output array. For writing it is a matrix: its row-major elements, cut into equal *entries*,
/// one for every `rows_per_entry` rows of the computation. Where a row is one gate of one period, a
/// spectrum has an entry for each row, and a count of pulses one for all the gates of a period.
struct Dataset {
  std::string name;
  ElementType type = ElementType::float32;
  std::vector<std::string> axes;
  Attributes attributes;
  /// Entry e is written by the chunk that holds row e * rows_per_entry.
  Index rows_per_entry = 1;
  /// The size of a first axis that the rows do not run along, as in (date, row, column). Each layer
  /// has an entry for every row, after those of the layer before it, and a block lies in one layer.
  Index layers = 1;
};

/// The attribute of a dataset of labels that gives each, from 0 on, a colour: "#999999 #cc1a1a".
constexpr const char* kLabelColours = "label_colours";

/// Everything about an output but its values.
struct Layout {
  Index rows = 1;  ///< The unit of chunking: the planner splits these.
  std::vector<Axis> axes;
  std::vector<Dataset> datasets;
  Attributes attributes;
  Index later_pass_bytes = 0;  ///< What later passes will add, as far as it is known.

  [[nodiscard]] const Axis& axis(const std::string& name) const;
  [[nodiscard]] Shape shape(const Dataset& dataset) const;
  /// The elements in one entry.
  [[nodiscard]] Index entry_length(const Dataset& dataset) const;
  /// The size of all datasets, without the axes; capped at kHuge.
  [[nodiscard]] Index bytes() const;
};

/// The entries of `dataset` that the chunk `rows` writes.
[[nodiscard]] Range entries_of(const Dataset& dataset, Range rows);

}  // namespace gpuproc
