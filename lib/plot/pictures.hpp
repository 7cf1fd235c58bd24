#pragma once

#include "plot/subject.hpp"

/// The kinds of picture. Each streams its datasets once or twice.
namespace gpuproc::plot {

/// A map of any array, or a curve of a vector or of one period of `search`.
[[nodiscard]] Figure draw_dataset(const Subject& subject, const std::string& name);

/// The Pauli composite of a covariance or coherency matrix, full or in planes.
[[nodiscard]] bool holds_matrix(const Subject& subject);
[[nodiscard]] Figure draw_matrix(const Subject& subject);

/// The composite of the planes `product`_double, _volume and _surface.
[[nodiscard]] Figure draw_powers(const Subject& subject, const std::string& product);

[[nodiscard]] Figure draw_h_alpha_plane(const Subject& subject);

}  // namespace gpuproc::plot
