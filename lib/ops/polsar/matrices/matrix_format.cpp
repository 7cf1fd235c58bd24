#include "ops/polsar/matrices/matrix_format.hpp"

#include <fmt/core.h>

namespace gpuproc::polsar {

std::string to_string(MatrixKind kind) {
  return fmt::format("{}{}{}", kind == MatrixKind::t3 ? 'T' : 'C', order_of(kind),
                     is_diagonal(kind) ? " diagonal" : "");
}

std::vector<MatrixArray> matrix_arrays(MatrixKind kind, MatrixFormat format) {
  const int order = order_of(kind);
  const std::string letter = to_string(kind).substr(0, 1);
  MatrixArray full{letter, ElementType::complex64, Index{order} * order};
  std::vector<MatrixArray> planes;
  if (is_diagonal(kind)) {
    for (int i = 0; i < order; ++i) {
      planes.push_back({fmt::format("C{0}{0}", i + 1), ElementType::float32, 1, {{i, 0}}});
    }
    return planes;
  }
  for (int i = 0; i < order; ++i) {
    for (int j = i; j < order; ++j) {
      const std::string name = fmt::format("{}{}{}", letter, i + 1, j + 1);
      const int real = i * order + j;
      const int imaginary = j * order + i;
      full.elements.emplace_back(real, 2 * real);
      if (i != j) full.elements.emplace_back(imaginary, 2 * real + 1);
      if (i == j) {
        planes.push_back({name, ElementType::float32, 1, {{real, 0}}});
      } else if (format == MatrixFormat::planes) {
        planes.push_back({name, ElementType::complex64, 1, {{real, 0}, {imaginary, 1}}});
      } else {
        planes.push_back({name + "_real", ElementType::float32, 1, {{real, 0}}});
        planes.push_back({name + "_imag", ElementType::float32, 1, {{imaginary, 0}}});
      }
    }
  }
  return format == MatrixFormat::full ? std::vector{full} : planes;
}

Placement dense_planes(int elements, Index pitch) {
  Placement placement{};
  for (int e = 0; e < elements; ++e) {
    placement.offset[e] = e * pitch;
    placement.stride[e] = 1;
  }
  return placement;
}

Placement place(const std::vector<MatrixArray>& arrays, std::span<const PixelField> fields) {
  Placement placement{};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    for (const auto& [element, within_pixel] : arrays[i].elements) {
      placement.offset[element] = floats_between(fields.front(), fields[i]) + within_pixel;
      placement.stride[element] = fields[i].shape[1];
    }
  }
  return placement;
}

Placement place_planes(std::span<const PixelField> fields) {
  Placement placement{};
  for (std::size_t e = 0; e < fields.size(); ++e) {
    placement.offset[e] = floats_between(fields.front(), fields[e]);
    placement.stride[e] = 1;
  }
  return placement;
}

}  // namespace gpuproc::polsar
