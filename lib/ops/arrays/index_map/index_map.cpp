#include "ops/arrays/index_map/index_map.hpp"

#include "core/error.hpp"
#include "kernels/index_map/kernel.hpp"
#include "ops/launch.hpp"
#include "pipeline/output_packing.hpp"

namespace gpuproc {
namespace {

/// The most threads in a block, in all and along x or y, on every GPU that CUDA 12 supports. The
/// CPU emulates such a GPU.
constexpr Index kMostThreads = 1024;

class IndexMap final : public Computation {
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
    return {.output = Fields({0, tiling.rows}, cells_.columns).packing.bytes()};
  }

  /// One launch where it can be, so that the map shows the grid's limits at work.
  [[nodiscard]] Tiling preferred_tiling(Device& /*device*/, Index /*budget*/) const override {
    return {divide_up(4 * kMiB, cells_.columns), 1};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    return [this](Range rows, Index /*step*/, std::byte* /*input*/) {
      const Fields fields(rows, cells_.columns);
      const auto compute = [this, fields, rows](const StepMemory& memory, Stream& stream) {
        stream.fill(memory.output, std::byte{0xff}, fields.packing.bytes());  // Missed cells: -1.
        launch(stream, IndexMapKernel{.x = fields.x.in(memory.output),
                                      .y = fields.y.in(memory.output),
                                      .m = fields.m.in(memory.output),
                                      .first_row = rows.begin,
                                      .cells = {rows.size(), cells_.columns},
                                      .block = block_});
      };
      return Step{0, compute, fields.packing.blocks()};
    };
  }

 private:
  struct Fields {
    Fields(Range rows, Index columns)
        : x(packing.result<Index>(rows, columns)),
          y(packing.result<Index>(rows, columns)),
          m(packing.result<Index>(rows, columns)) {}
    OutputPacking packing;
    Field<Index, 2> x;
    Field<Index, 2> y;
    Field<Index, 2> m;
  };

  Extent cells_;
  Extent block_;
};

class IndexMapTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("index-map", "ROWSxCOLUMNS", cells_, values::extent,
                "Instead, write the element that each thread takes");
    table.value("block", "YxX", block_, values::extent,
                "Threads in a block; default: as the kernels choose");
  }

  std::unique_ptr<Computation> open(Inputs& /*inputs*/) override {
    if (!cells_) throw UsageError(About{"index-map"}, "--index-map is required");
    block_ = block_.value_or(block_for(cells_->columns));
    return make_index_map(*cells_, *block_);
  }

 private:
  std::optional<Extent> cells_;
  std::optional<Extent> block_;
};

}  // namespace

std::unique_ptr<Computation> make_index_map(Extent cells, Extent block) {
  if (capped_product(block.rows, block.columns) > kMostThreads) {
    throw UsageError("--block {}x{} is beyond the limit of {} threads a block", block.rows,
                     block.columns, kMostThreads);
  }
  return std::make_unique<IndexMap>(cells, block);
}

Operation index_map_operation() {
  return {.name = "selftest",
          .inputs = Operation::InputCount::none,
          .make_task = std::make_unique<IndexMapTask>,
          .pictures = {.pictures = {{.needs = {"M"}, .content = plot::SingleDataset{"M"}}}}};
}

}  // namespace gpuproc
