#include "ops/arrays/index_map/index_map.hpp"

#include "selftest/suites.hpp"

namespace gpuproc {
namespace {

double share_of_wrong_cells(Extent cells, Extent block, Device& device) {
  const auto output = run_guarded(*make_index_map(cells, block), device);
  const auto x = output->values<Index>("X");
  const auto y = output->values<Index>("Y");
  const auto m = output->values<Index>("M");
  double wrong = 0;
  for (Index i = 0; i < length_of(m); ++i) {
    if (x[i] != i % cells.columns || y[i] != i / cells.columns || m[i] != i) ++wrong;
  }
  return wrong / static_cast<double>(m.size());
}

}  // namespace

Checks index_map_checks() {
  Checks checks;
  for (const Geometry& sizes :
       std::vector<Geometry>{{{7, 13}, {4, 4}}, {{33, 65}, {32, 32}}, {{70000, 3}, {1, 2}}}) {
    checks.push_back({fmt::format("index map {}x{} in blocks of {}x{}", sizes.cells.rows,
                                  sizes.cells.columns, sizes.block.rows, sizes.block.columns),
                      0, [sizes](Device& device) {
                        return share_of_wrong_cells(sizes.cells, sizes.block, device);
                      }});
  }
  return checks;
}

}  // namespace gpuproc
