#pragma once

#include <string>
#include <vector>

#include "plot/plot.hpp"

namespace gpuproc::plot {

struct Tick {
  double fraction;  ///< The tick's place along the axis, from 0 to 1.
  std::string text;
};

/// An axis of a figure: it turns values, and the cells of a dataset, into positions.
class Ruler {
 public:
  Ruler(std::string name, std::string units, Interval ends);
  /// A ruler for cells that are numbered from 0.
  static Ruler of_indices(std::string name, Index count);
  /// A ruler for cells with these coordinates, which are put in rising order if `sorted`. Where
  /// they are not evenly spaced the cells still are, and ticks give the coordinates of single
  /// cells.
  static Ruler of_coordinates(std::string name, std::string units, std::vector<double> values,
                              bool sorted);

  /// A ruler for whole numbers that stand for these `labels`, from 0 on.
  static Ruler of_labels(std::string name, std::vector<std::string> labels, Interval ends);

  /// "Range (km)".
  [[nodiscard]] std::string label() const;
  [[nodiscard]] std::vector<Tick> ticks() const;
  [[nodiscard]] double fraction_of_value(double value) const;
  [[nodiscard]] double fraction_of_cell(Index cell) const;
  /// The position of `cell` among the sorted cells.
  [[nodiscard]] Index place(Index cell) const { return places_.empty() ? cell : places_[cell]; }

 private:
  /// Long metres become km, and so on: the divisor, and the prefix that goes with it.
  [[nodiscard]] std::pair<double, const char*> prefix() const;

  std::string name_;
  std::string units_;
  Interval ends_;  ///< `low` is at the start, and is the larger one if the coordinates fall.
  Index cells_ = 1;
  bool whole_numbers_ = false;
  std::vector<Index> places_;   ///< Empty if the cells are in order.
  std::vector<double> uneven_;  ///< The coordinates as drawn, unless they are evenly spaced.
  std::vector<std::string> labels_;
};

}  // namespace gpuproc::plot
