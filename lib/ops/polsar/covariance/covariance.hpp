#pragma once

#include "ops/operation.hpp"
#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

/// The mean matrices themselves.
[[nodiscard]] std::unique_ptr<Computation> make_covariance(Scene scene, const Averaging& averaging,
                                                           MatrixFormat format);

[[nodiscard]] Operation covariance_operation();

}  // namespace gpuproc::polsar
