#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/element_type.hpp"
#include "core/packing.hpp"
#include "kernels/covariance/pixels.hpp"

namespace gpuproc::polsar {

enum class MatrixFormat {
  full,        ///< One complex array, (rows, columns, n, n).
  planes,      ///< The upper triangle: real planes on the diagonal, complex ones above it.
  real_planes  ///< As planes, but with real and imaginary parts apart, as PolSARpro has them.
};

constexpr const char* kLinearPower = "linear power, in the input's units squared";

/// "C3", "T3", "C2 diagonal" and so on.
[[nodiscard]] std::string to_string(MatrixKind kind);

/// One of the arrays that hold an image of matrices.
struct MatrixArray {
  std::string name;
  ElementType type = ElementType::float32;
  Index values_per_pixel = 1;
  /// Pairs of an element of Matrix and its place among the floats of a pixel.
  std::vector<std::pair<int, Index>> elements;

  [[nodiscard]] Index pixel_bytes() const { return values_per_pixel * size_of(type); }
};

/// A diagonal matrix has the same planes in every format.
[[nodiscard]] std::vector<MatrixArray> matrix_arrays(MatrixKind kind, MatrixFormat format);

/// A plane for each element, `pitch` floats apart.
[[nodiscard]] Placement dense_planes(int elements, Index pitch);

/// One array of a buffer, as (pixel, float of that pixel).
using PixelField = Field<float, 2>;

/// Where the elements are, counted from the start of the first field, if `fields` hold `arrays`.
[[nodiscard]] Placement place(const std::vector<MatrixArray>& arrays,
                              std::span<const PixelField> fields);
/// As place(), if each field is a plane of one element.
[[nodiscard]] Placement place_planes(std::span<const PixelField> fields);

/// The floats from the start of one field to that of a `later` one.
[[nodiscard]] inline Index floats_between(const PixelField& first, const PixelField& later) {
  return (later.offset - first.offset) / Index{sizeof(float)};
}

}  // namespace gpuproc::polsar
