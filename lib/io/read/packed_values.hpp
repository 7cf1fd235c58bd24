#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "core/source.hpp"

namespace gpuproc {

/// What a file says about its stored numbers, as netCDF's attributes and ENVI's headers do. The
/// members apply in their order, and to each component of a complex value.
struct Packed {
  bool is_unsigned = false;  ///< A signed integer type holds the bits of an unsigned one.
  /// These values stand for NaN, as do values outside `least` to `most`.
  std::vector<double> missing;
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
  std::optional<Complex128> missing_complex;  ///< Stands for NaN if both components match.
  double scale = 1;                           ///< A value is stored * scale + offset.
  double offset = 0;

  /// Adds a number that marks missing values of this encoding.
  void add_missing(double marker, const Encoding& encoding);
  [[nodiscard]] bool is_scaled() const { return scale != 1 || offset != 0; }
};

/// The values that were meant; `stored` itself if they are the same. Scaled ones are float64.
[[nodiscard]] SourcePtr unpacked(const SourcePtr& stored, const Packed& packed);

}  // namespace gpuproc
