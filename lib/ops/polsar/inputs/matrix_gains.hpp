#pragma once

#include "ops/polsar/inputs/scene.hpp"

namespace gpuproc::polsar {

/// Applies StoredMatrices::gains and ::swapped. A change of channels, k' = A k, makes A M A^H of a
/// matrix M, and so makes each real element a weighted sum of a few others.
class MatrixGains {
 public:
  MatrixGains() = default;
  explicit MatrixGains(const StoredMatrices& matrices);

  [[nodiscard]] bool changes_nothing() const { return sums_.empty(); }
  void apply(float* data, const Placement& placement, Range pixels) const;

 private:
  struct Sum {
    int element;
    std::vector<std::pair<int, float>> terms;
  };

  std::vector<Sum> sums_;  // One sum for each matrix element that changes.
};

}  // namespace gpuproc::polsar
