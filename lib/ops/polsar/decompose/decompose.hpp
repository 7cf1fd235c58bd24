#pragma once

#include <set>

#include "ops/operation.hpp"
#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

struct Decomposition {
  std::set<std::string> products;
  std::optional<int> trihedral_sign;  ///< Set for compact-pol data.
};

/// The names for --products, in the order of their datasets.
[[nodiscard]] std::vector<std::string> product_names();

/// Maps from the mean matrices. Throws UsageError for a product that they cannot give.
[[nodiscard]] std::unique_ptr<Computation> make_decompose(const Scene& scene,
                                                          const Averaging& averaging,
                                                          const Decomposition& wanted);

/// The pictures of all products.
[[nodiscard]] plot::Hints product_pictures();

[[nodiscard]] Operation decompose_operation();

}  // namespace gpuproc::polsar
