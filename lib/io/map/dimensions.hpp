#pragma once

#include <string>

#include "io/container.hpp"

namespace gpuproc {

/// What a dimension of an array counts, by its name and the attributes of its coordinates.
enum class Dimension { unnamed, row, column, band, complex_part, time, other };

/// `axis` is one of Container::axes_of().
[[nodiscard]] Dimension dimension_of(const Container& file, const std::string& axis);

}  // namespace gpuproc
