#pragma once

#include "plot/hints.hpp"

namespace gpuproc::polsar {

/// The Pauli composite of each kind of matrix in each of its layouts, and the powers on the
/// diagonal.
[[nodiscard]] plot::Hints matrix_pictures();

/// An image of a power, in dB.
[[nodiscard]] plot::Quantity power_image(const std::string& dataset, const std::string& title);

[[nodiscard]] plot::Quantity orientation_image();

}  // namespace gpuproc::polsar
