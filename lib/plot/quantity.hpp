#pragma once

#include "plot/raster.hpp"
#include "plot/subject.hpp"

namespace gpuproc::plot {

/// What a dataset means, as far as its picture needs to know.
struct Quantity {
  std::string title;
  std::string name;
  std::string units;  ///< Of its linear values.
  bool decibels = false;
  std::optional<Interval> limits;  ///< Natural bounds of its linear values.
  Keep keep = Keep::largest;
  bool scene = false;     ///< An image, whose few brightest pixels may saturate.
  double darkest = 0.02;  ///< The share of its cells that take the lowest colour, in dB.
  std::string row_axis = "row";
  std::string column_axis = "column";
  std::string layer = "layer";

  /// The ruler of a colour bar, or of a curve's height.
  [[nodiscard]] Ruler ruler(Interval ends) const { return {name, decibels ? "dB" : units, ends}; }
};

[[nodiscard]] Quantity quantity_of(const Subject& subject, const std::string& name,
                                   const Source& source);

}  // namespace gpuproc::plot
