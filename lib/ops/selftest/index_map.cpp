#include "ops/selftest/index_map.hpp"

#include "core/error.hpp"
#include "core/packing.hpp"
#include "kernels/index_map/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc {
namespace {

/// In all, and along x or y, on every GPU that CUDA 12 supports. The CPU plays such a GPU.
constexpr Index kMostThreads = 1024;

class IndexMap final : public Operation {
 public:
  IndexMap(Extent cells, Extent block) : cells_(cells), block_(block) {}

  [[nodiscard]] Layout layout() const override {
    const auto map = [](const char* name, const char* long_name) {
      return Dataset{.name = name,
                     .type = ElementType::int64,
                     .axes = {"row", "column"},
                     .attributes = {{"long_name", long_name}, {"units", "1"}}};
    };
    return {
        .rows = cells_.rows,
        .axes = {{.name = "row", .size = cells_.rows}, {.name = "column", .size = cells_.columns}},
        .datasets = {map("X", "column"), map("Y", "row"), map("M", "row-major index")},
        .attributes = {{"block_rows", block_.rows}, {"block_columns", block_.columns}}};
  }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    return {.output = Fields(capped_product(tiling.rows, cells_.columns)).packing.bytes()};
  }

  /// One launch where it can be, so that the map shows the grid's limits at work.
  [[nodiscard]] Tiling preferred_tiling(Device& /*device*/, Index /*budget*/) const override {
    return {divide_up(4 * kMiB, cells_.columns), 1};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    return [this](Range rows, Index /*step*/, std::byte* /*input*/) {
      const Fields fields(rows.size() * cells_.columns);
      const auto compute = [this, fields, rows](const StepMemory& memory, Stream& stream) {
        stream.fill(memory.output, std::byte{0xff}, fields.packing.bytes());  // Missed cells: -1.
        launch(stream, IndexMapKernel{.x = fields.x.in(memory.output),
                                      .y = fields.y.in(memory.output),
                                      .m = fields.m.in(memory.output),
                                      .first_row = rows.begin,
                                      .cells = {rows.size(), cells_.columns},
                                      .block = block_});
      };
      const Range columns{0, cells_.columns};
      return Step{0,
                  compute,
                  {{{0, rows, columns}, fields.x.offset},
                   {{1, rows, columns}, fields.y.offset},
                   {{2, rows, columns}, fields.m.offset}}};
    };
  }

 private:
  struct Fields {
    explicit Fields(Index count)
        : x(packing.add<Index>(count)),
          y(packing.add<Index>(count)),
          m(packing.add<Index>(count)) {}
    Packing packing;
    Field<Index> x;
    Field<Index> y;
    Field<Index> m;
  };

  Extent cells_;
  Extent block_;
};

double share_of_wrong_cells(Extent cells, Extent block, Device& device) {
  const auto output = run_guarded(IndexMap(cells, block), device);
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

std::unique_ptr<Operation> make_index_map(Extent cells, Extent block) {
  if (capped_product(block.rows, block.columns) > kMostThreads) {
    throw UsageError("--block {}x{} is beyond the limit of {} threads a block", block.rows,
                     block.columns, kMostThreads);
  }
  return std::make_unique<IndexMap>(cells, block);
}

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
