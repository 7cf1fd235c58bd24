#include "ops/pulsed/resolution.hpp"

#include <cmath>
#include <utility>
#include <vector>

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc {

double resolution_of(const Complex64* code, Index length) {
  std::vector<Complex64> unit(code, code + length);
  scale_code(unit.data(), 1 / std::sqrt(energy_of(code, length)), false, length);
  const auto height = [&](Index lag) {
    return std::sqrt(power(inner_product(unit.data() + lag, unit.data(), length - lag)));
  };
  Index above = 0;
  Index below = 1;
  while (below < length && height(below) > 0.5)
    above = std::exchange(below, std::min(2 * below, length));
  while (below - above > 1) {
    const Index middle = (above + below) / 2;
    (height(middle) > 0.5 ? above : below) = middle;
  }
  return 2 * (static_cast<double>(above) + (height(above) - 0.5) / (height(above) - height(below)));
}

}  // namespace gpuproc
