#pragma once

#include <set>

#include "ops/operation.hpp"
#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

enum class Product { haalpha, freeman, yamaguchi, pauli, span };

/// Maps from the mean matrices. Throws UsageError if a product needs C3 or T3, and they are not.
[[nodiscard]] std::unique_ptr<Computation> make_decompose(const Scene& scene,
                                                          const Averaging& averaging,
                                                          const std::set<Product>& products);

[[nodiscard]] Operation decompose_operation();

}  // namespace gpuproc::polsar
