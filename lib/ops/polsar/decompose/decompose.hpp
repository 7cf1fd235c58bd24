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

/// H/A/alpha, or else all that the scene's intensities can give.
[[nodiscard]] std::set<std::string> default_products(const Scene& scene);

/// Whether the order of two channels matters to the products, or to the default ones.
[[nodiscard]] bool tells_co_from_cross(const Decomposition& wanted);

/// Whether a product says nothing about a matrix of rank one. Throws as make_decompose() does.
[[nodiscard]] bool needs_full_rank(const Scene& scene, MatrixKind kind,
                                   const Decomposition& wanted);

/// Maps from the mean matrices. Throws UsageError for a product that they cannot give.
[[nodiscard]] std::unique_ptr<Computation> make_decompose(const Scene& scene,
                                                          const Averaging& averaging,
                                                          const Decomposition& wanted);

/// The pictures of all products.
[[nodiscard]] plot::Hints product_pictures();

[[nodiscard]] Operation decompose_operation();

}  // namespace gpuproc::polsar
