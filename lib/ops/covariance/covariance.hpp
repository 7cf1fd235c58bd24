#pragma once

#include "ops/polsar/averaging.hpp"

namespace gpuproc::polsar {

/// The mean matrices themselves.
[[nodiscard]] std::unique_ptr<Operation> make_covariance(Scene scene, const Averaging& averaging,
                                                         MatrixFormat format);

}  // namespace gpuproc::polsar
